"""Proofs about whose servers run on some hosts. Their fields are "host:NAME"."""

from collections import Counter
from functools import partial
from itertools import chain

from core.specs import Values
from core.text import brief, counted
from core.wants import Fields
from platforms.openstack import marks
from platforms.openstack.connection import Client
from platforms.openstack.discovery import tally
from platforms.openstack.resources import SILENT_CELL, prefixed, project_id
from sync.models import Resource, Target
from sync.steps import WEEK
from sync.types import Observed, ResourceType, Session, Sort

SERVERS_A_CALL = 10  # one more call costs about as much as listing this many servers


def _hosts(resource: Resource) -> Fields:
    return prefixed(resource.wanted or {}, "host:")


def _waiting(sentence: str, servers: Counter[str]) -> str:
    return sentence.format(counted(servers.total(), "server"), brief(servers)) if servers else ""


def _queries(target: Target, hosts: set[str]) -> list[Values]:
    """One server query per host, or one for the whole cloud if the last survey shows that is cheaper."""
    surveyed = target.fact("servers", {})
    elsewhere = sum(sum(projects.values()) for host, projects in surveyed.items() if host not in hosts)
    return [{}] if elsewhere < SERVERS_A_CALL * (len(hosts) - 1) else [{"host": host} for host in hosts]


class Occupancy(ResourceType[Client]):
    sort = Sort.PROOF
    timeout_seconds = WEEK
    frees_hosts = True  # so be cautious: an unlisted server could be any project's

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        nova, hosts = session.client.nova, {host for resource in resources for host in _hosts(resource)}
        listings = (partial(nova.servers, **query) for query in _queries(session.target, hosts))
        unknown, *lists = session.client.parallel.each(nova.silent_hosts, *listings)
        servers = tally(chain.from_iterable(lists))
        found = {
            resource.key: Observed(unreadable=SILENT_CELL.format(brief(silent)))
            for resource in resources
            if (silent := unknown.intersection(_hosts(resource)))
        }
        readable = [resource for resource in resources if resource.key not in found]
        counts = nova.server_counts() if self.frees_hosts and readable else {}
        for resource in readable:
            project = project_id(session, resource)
            own = Counter({host: servers[host][project] for host in _hosts(resource)})
            listed = Counter({host: servers[host].total() for host in _hosts(resource)})
            unlisted = Counter({host: counts.get(host, 0) for host in _hosts(resource)}) - listed
            found[resource.key] = self.judge(resource, own + unlisted, listed - own + unlisted)
        return found

    def judge(self, resource: Resource, own: Counter[str], others: Counter[str]) -> Observed:
        """`own` counts the project's servers by host, and `others` those of other projects."""
        raise NotImplementedError


class Exclusive(Occupancy):
    name = "exclusive-hosts"
    frees_hosts = False

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        found, aggregates = super().read(session, resources), session.client.nova.aggregates()
        for resource in resources:
            rivals = (
                each for each in aggregates if marks.projects_of(each) - {project_id(session, resource)}
            )
            if shared := _hosts(resource).keys() & {host for rival in rivals for host in rival["hosts"]}:
                found[resource.key].failure = (
                    f"Another aggregate opens {brief(shared)} to another project. "
                    "The cloud's operator has to take them out of it."
                )
        return found

    def judge(self, resource: Resource, own: Counter[str], others: Counter[str]) -> Observed:
        return Observed(waiting=_waiting("Waiting for {} of others to leave {}.", others))


class Vacated(Occupancy):
    """Each field has the id of the claim that ends once the tenant's servers have left the host."""

    name = "vacated-hosts"

    def judge(self, resource: Resource, own: Counter[str], others: Counter[str]) -> Observed:
        vacated = sorted(claim for host, claim in _hosts(resource).items() if host not in own)
        waiting = _waiting("Delete, shelve or migrate the project's {} on {}.", own)
        return Observed(waiting=waiting, facts={"vacated": vacated})


class Empty(Occupancy):
    name = "empty-host"

    def judge(self, resource: Resource, own: Counter[str], others: Counter[str]) -> Observed:
        return Observed(waiting=_waiting("Migrate {} off {}.", others))
