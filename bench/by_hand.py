"""What a careful admin would script in place of Tenantry, one call after another."""

from collections.abc import Mapping, Sequence
from typing import Any

from sandbox.hsm.client import Client

CORES, MEMORY_MB = 64, 262144  # of each of the sandbox's hosts


def _expect(holds: object, what: str) -> None:
    if not holds:
        raise RuntimeError(f"The script finds {what} wrong.")


def create_group(hsm: Client, label: str, xnames: list[str]) -> None:
    hsm.add_group(label, xnames, exclusiveGroup="script", tags=["script"])
    _expect(set(hsm.members(label)) == set(xnames), label)


def grow_group(hsm: Client, label: str, xnames: list[str]) -> None:
    for xname in set(xnames).difference(hsm.members(label)):
        hsm("POST", f"/groups/{label}/members", {"id": xname})
    _expect(set(hsm.members(label)) == set(xnames), label)


def check_groups(hsm: Client, wanted: Mapping[str, list[str]]) -> None:
    groups = hsm.groups()
    for label, xnames in wanted.items():
        _expect(set(groups[label]["members"]["ids"]) == set(xnames), label)


def create_pool(cloud: Any, name: str, users: list[str], hosts: Sequence[str]) -> None:
    keystone, nova = cloud.identity, cloud.compute
    project = keystone.create_project(name=name, domain_id="default", tags=["script"])
    role = next(keystone.roles(name="member"))
    accounts = {user.name: user for user in keystone.users(domain_id="default")}
    for user in users:
        keystone.assign_project_role_to_user(project, accounts[user], role)
    _check_roles(keystone, [project.id], users)
    aggregate = nova.create_aggregate(name=name)
    nova.set_aggregate_metadata(aggregate, {"filter_tenant_id": project.id, "pool": name})
    for host in hosts:
        nova.add_host_to_aggregate(aggregate, host)
    cores = CORES * len(hosts)
    nova.update_quota_set(project.id, cores=cores, ram=MEMORY_MB * len(hosts), instances=cores)
    for cpus in (4, 16, 64):
        flavor = nova.create_flavor(
            name=f"{name}.{cpus}", vcpus=cpus, ram=cpus * 2048, disk=20, is_public=False
        )
        nova.create_flavor_extra_specs(flavor, {"aggregate_instance_extra_specs:pool": name})
        nova.flavor_add_tenant_access(flavor, project.id)
    _check_hosts(nova, dict.fromkeys(hosts, project.id))


def check_projects(cloud: Any, hosts: Mapping[str, list[str]], users: list[str]) -> None:
    """`hosts` has each project's own, by its name."""
    keystone, nova = cloud.identity, cloud.compute
    ids = {each.name: each.id for each in keystone.projects(domain_id="default") if each.name in hosts}
    _check_roles(keystone, list(ids.values()), users)
    for name, own in hosts.items():
        _expect(nova.get_quota_set(ids[name]).cores == CORES * max(len(own), 1), f"the quota of {name}")
    _check_hosts(nova, {host: ids[name] for name, own in hosts.items() for host in own})
    for flavor in nova.flavors():
        if project := ids.get(flavor.name.partition(".")[0]):
            _expect([each["tenant_id"] for each in nova.get_flavor_access(flavor)] == [project], flavor.name)


def _check_roles(keystone: Any, projects: list[str], users: list[str]) -> None:
    narrowed = {} if projects[1:] else {"scope_project_id": projects[0]}
    assignments = keystone.role_assignments(include_names=True, **narrowed)
    given = {(each.scope.get("project", {}).get("id"), (each.user or {}).get("name")) for each in assignments}
    _expect(given >= {(project, user) for project in projects for user in users}, "the roles")


def _check_hosts(nova: Any, holders: Mapping[str, str]) -> None:
    """Each is kept for its project alone, runs no server of another, and is in a cell that answers."""
    kept = {
        (host, each.metadata.get("filter_tenant_id")) for each in nova.aggregates() for host in each.hosts
    }
    _expect(kept == set(holders.items()), "the aggregates")
    for server in nova.servers(all_projects=True):
        _expect(holders.get(server.compute_host) in (None, server.project_id), server.name)
    _expect(all(service.status != "UNKNOWN" for service in nova.services()), "a cell")
