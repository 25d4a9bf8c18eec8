"""Sync to HSM and OpenStack, each beside a plain sequential script on the same client library.

A script makes what Tenantry makes and checks what Tenantry checks, with a bulk call wherever there is one.
"""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from bench import by_hand, measure
from bench.site import empty_site, hsm, xnames
from sandbox.hsm.client import Client
from sandbox.openstack import config, openstack
from sandbox.openstack.cloud import Cloud
from sandbox.portal import Json
from sandbox.proxy import delaying

HSM_ROUND_TRIP, CLOUD_ROUND_TRIP = 0.005, 0.02
GROUPS, PROJECTS, MEMBERS = 200, 20, 10


def _row(work: str, script: float, ours: float) -> None:
    measure.row(work, measure.shown(script), measure.beside(ours, script))


def run_hsm(state: Path) -> None:
    measure.heading("HSM sync at 10,000 nodes, on the stand-in", "Work", "Script", "Tenantry")
    with hsm(state, 10_000) as url:
        _hsm(state / "near", url, "")
        near = url.split("/")[2]
        with delaying(int(near.rpartition(":")[2]), HSM_ROUND_TRIP) as port:
            _hsm(state / "far", url.replace(near, f"127.0.0.1:{port}"), ", 5 ms away")


def _hsm(state: Path, url: str, distance: str) -> None:
    client, names = Client(url), xnames(10_000)

    def pool(tenant: str, **fields: object) -> Json:
        return {"kind": "pool", "tenant": tenant, "name": "hpc", "target": "cray", **fields}

    def idle(work: str, groups: dict[str, list[str]]) -> None:
        script = measure.median(lambda: by_hand.check_groups(client, groups), 5, 1)
        _row(work + distance, script, float(site.inside("time_pass('cray')")))

    created = measure.once(lambda: by_hand.create_group(client, "script", names[:1000]))
    grown = measure.once(lambda: by_hand.grow_group(client, "script", names[:2000]))
    client("DELETE", "/groups/script")
    with empty_site(state, "SQLite") as site:
        site.connect(name="cray", type="hsm", url=url)
        site.approval_to_live({"kind": "tenant", "name": "blue"})
        for work, script, size in (
            ("Create a group of 1,000", created, 1000),
            ("Grow it by 1,000", grown, 2000),
        ):
            _row(work + distance, script, site.approval_to_live(pool("blue", nodes=names[:size])))
        idle("Nothing to change", {"blue-hpc": names[:2000]})
        site.approval_to_live(pool("blue", remove=True))

        shares = {f"team{number}": names[number * 40 : (number + 1) * 40] for number in range(GROUPS)}
        tenants = ({"kind": "tenant", "name": team} for team in shares)
        site.approval_to_live(*tenants, *(pool(team, nodes=share) for team, share in shares.items()))
        idle(
            f"Nothing to change in {GROUPS} groups", {f"{team}-hpc": share for team, share in shares.items()}
        )
    for label in client.groups():
        client("DELETE", f"/groups/{label}")


class Relayed(Cloud):
    """A cloud on other ports than those in its catalog."""

    def settings(self, user: str = "admin", project: str = "admin") -> Json:
        services = ("identity", "compute", "placement")
        addresses = {f"{service}_endpoint_override": config.url(self.ports, service) for service in services}
        return super().settings(user, project) | addresses


@contextmanager
def _distant(cloud: Cloud) -> Iterator[Cloud]:
    with ExitStack() as relays:
        ports = {name: relays.enter_context(delaying(p, CLOUD_ROUND_TRIP)) for name, p in cloud.ports.items()}
        yield Relayed(cloud.state, ports, cloud.password)


def run_openstack(state: Path) -> None:
    measure.heading("OpenStack sync", "Work", "Script", "Tenantry")
    with openstack(state / "cloud") as cloud:
        _openstack(state / "near", cloud, "")
        cloud.reset()
        with _distant(cloud) as far:
            _openstack(state / "far", far, ", 20 ms away")


def _openstack(state: Path, cloud: Cloud, distance: str) -> None:
    users = [f"user{number}" for number in range(MEMBERS)]
    for user in users:
        cloud.add_user(user)
    scripts = []
    for run in range(3):
        scripts.append(
            measure.once(partial(by_hand.create_pool, cloud.admin, f"script{run}", users, cloud.hosts))
        )
        aggregate = cloud.admin.compute.find_aggregate(f"script{run}")
        for host in cloud.hosts:
            cloud.admin.compute.remove_host_from_aggregate(aggregate, host)

    def idle(work: str, hosts: dict[str, list[str]]) -> None:
        script = measure.median(lambda: by_hand.check_projects(cloud.admin, hosts, users), 5, 1)
        _row(work + distance, script, float(site.inside("time_pass('cloud')")))

    with empty_site(state, "SQLite") as site:
        teams, ours = [f"team{number}" for number in range(PROJECTS)], []
        site.approval_to_live(
            *({"kind": "tenant", "name": t, "members": dict.fromkeys(users, "member")} for t in teams)
        )
        cloud.write_clouds_yaml(site.portal.credentials / "clouds.yaml")
        site.connect(name="cloud", type="openstack", credentials="clouds.yaml", cloud=cloud.name)
        for team in teams[:3]:
            ours.append(site.approval_to_live(_on_cloud("pool", team, count=len(cloud.hosts))))
            if team == teams[2]:
                work = f"A project, {MEMBERS} members, a quota, {len(cloud.hosts)} hosts and flavors"
                _row(work + distance, statistics.median(scripts), statistics.median(ours))
                idle("Nothing to change", {team: list(cloud.hosts)})
            site.approval_to_live(_on_cloud("pool", team, remove=True))

        hosts = {team: list(cloud.hosts[number : number + 1]) for number, team in enumerate(teams)}
        site.approval_to_live(
            *(_on_cloud("pool", team, nodes=own) for team, own in hosts.items() if own),
            *(_on_cloud("project", team, cores=64, network=False) for team, own in hosts.items() if not own),
        )
        idle(f"Nothing to change in {PROJECTS} projects, {len(cloud.hosts)} with a pool", hosts)


def _on_cloud(kind: str, tenant: str, **fields: object) -> Json:
    return {"kind": kind, "tenant": tenant, "name": "vms", "target": "cloud", **fields}
