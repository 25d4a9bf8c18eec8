"""A pool on a cloud: an aggregate kept for the tenant's project, with a quota and flavors that fit."""

import shlex
from collections.abc import Collection, Iterator

from core import bulk
from core.fields import ADVANCED, Text
from core.specs import Values
from core.text import brief
from core.wants import Want
from nodes.models import Pool
from nodes.platforms import Member, Members
from nodes.specs import PoolSpec
from platforms.openstack import discovery, marks, nova_config, sizing
from platforms.openstack.projects import Project
from platforms.openstack.resources import prefixed
from platforms.openstack.resources.hosts import aggregate_fields
from sync.models import Resource
from sync.steps import step


class OpenStackPoolSpec(PoolSpec):
    aggregate = Text(
        max_length=255, required=False, help_text="The aggregate's name, if not TENANT.POOL.", style=ADVANCED
    )

    admin_only = {"aggregate"}


def stem(pool: Pool) -> str:
    """TENANT.POOL, which is unique because names can't contain dots."""
    return pool.key.replace("/", ".")


def aggregate_name(pool: Pool) -> str:
    return OpenStackPoolSpec.of(pool).aggregate or stem(pool)


def render(pool: Pool, members: Members) -> Iterator[Want]:
    if pool.tenant is None:  # the site's own hosts stay open to every project
        if members.held:
            yield _aggregate(pool, members.held)
    elif members.releasing or not pool.removed:
        yield from _tenant_pool(pool, members, Project(pool.tenant, pool.target))


def found(pool: Pool) -> set[str] | None:
    aggregate = _resource(pool, "aggregate")
    if not (aggregate and aggregate.drift):
        return None
    moved = {host: found for host, (_, found) in prefixed(aggregate.drift["fields"], "host:").items()}
    hosts = prefixed(aggregate.wanted or {}, "host:") | moved
    return {host for host, present in hosts.items() if present} if moved else None


def _resource(pool: Pool, type: str) -> Resource | None:
    return Resource.objects.filter(contributions__record=pool, type=type).first()


def _aggregate(pool: Pool, members: Collection[Member], project: Project | None = None) -> Want:
    found = PoolSpec.of(pool).adopt and discovery.surveyed_aggregate(pool.target, aggregate_name(pool))
    fields: Values = {f"host:{member.name}": True for member in members} | {marks.POOL_KEY: stem(pool)}
    return Want(
        pool.target_id,
        "aggregate",
        aggregate_name(pool),
        fields | ({marks.TENANT_KEY: project.want.remote_id} if project else {}),
        [project.want.ref] if project else [],
        [member.node_id for member in members],
        adopt=PoolSpec.of(pool).adopt,
        found=aggregate_fields(found) if found else None,
    )


def _tenant_pool(pool: Pool, members: Members, project: Project) -> Iterator[Want]:
    stored, check = _resource(pool, "aggregate"), _resource(pool, "vacated-hosts")
    had_hosts = stored is not None and stored.before is not None
    leaving = [member for member in members.releasing if member.drain and had_hosts]
    vacated = set((check.facts or {}).get("vacated", ()) if check else ())
    yield from _drain(pool, leaving, vacated, project)
    yield from project.wants()
    hosts, after = _hosts(pool, members.held), [project.want.ref]
    if kept := members.held + [member for member in leaving if member.claim_id not in vacated]:
        yield (aggregate := _aggregate(pool, kept, project))
        after.append(aggregate.ref)
    cores = sum(host.cpus for host in hosts)
    yield project.quota({"cores": cores, "instances": cores, "ram": sum(h.memory_mb for h in hosts)}, after)
    if members.held:
        names = {f"host:{member.name}": True for member in members.held}
        yield Want(pool.target_id, "exclusive-hosts", stem(pool), names, after)
        yield from _flavors(pool, hosts, project, after)


def _flavors(pool: Pool, hosts: list[sizing.Host], project: Project, after: list[str]) -> Iterator[Want]:
    # Wait for the deploy: Nova accepts a flavor with an unknown alias, but can't boot it.
    deployed = {ref for host in hosts for ref in host.abilities.after}
    for size in sizing.sizes(hosts):
        specs = size.extra_specs | {f"aggregate_instance_extra_specs:{marks.POOL_KEY}": stem(pool)}
        fields: Values = {"vcpus": size.cpus, "ram": size.memory_gb * 1024, "disk": size.disk_gb}
        fields |= {f"spec:{key}": value for key, value in specs.items()} | {"project": project.want.remote_id}
        first = [*after, *deployed] if size.extra_specs else after
        name, adopt = f"{stem(pool)}.{size.name}", PoolSpec.of(pool).adopt
        yield Want(pool.target_id, "flavor", name, fields, first, adopt=adopt)


def _drain(pool: Pool, leaving: list[Member], vacated: set[int], project: Project) -> Iterator[Want]:
    """A host that is drained takes no new server, and stays the tenant's until the last has left it."""
    disabled = [
        # An empty host no longer blocks its claim, but stays disabled until it leaves the aggregate.
        Want(pool.target_id, "disabled-host", m.name, nodes=[] if m.claim_id in vacated else [m.node_id])
        for m in leaving
    ]
    yield from disabled
    if leaving:
        claims = {f"host:{member.name}": member.claim_id for member in leaving}
        after = [project.want.ref, *(want.ref for want in disabled)]
        yield Want(pool.target_id, "vacated-hosts", stem(pool), claims, after)
    if evicted := [member.name for member in leaving if member.evict and member.claim_id not in vacated]:
        owner = ["--project", project.name, "--project-domain", project.domain]
        lists = (
            ["openstack", "server", "list", *owner, "--host", host, "-f", "value", "-c", "ID"]
            for host in evicted
        )
        yield step(
            pool,
            pool.target_id,
            "evict",
            f"Shelve the servers on {brief(evicted)}",
            "Shelving stops a server and keeps its disk. This step ends when the hosts are seen to be empty.",
            [f"{shlex.join(words)} | xargs -r openstack server shelve --offload" for words in lists],
            after=[want.ref for want in disabled],
            confirm="",
        )


def _hosts(pool: Pool, members: list[Member]) -> list[sizing.Host]:
    abilities = nova_config.abilities(pool.target, [member.node_id for member in members])
    rows = bulk.among(pool.target.sightings.values_list("node", "hardware", "facts"), "node", abilities)
    return [
        sizing.Host(hardware.get("cpus", 0), facts["memory_mb"], facts["disk_gb"], abilities[node])
        for node, hardware, facts in rows
    ]
