"""Waiting for pods to leave nodes and, with an approval, asking them to.

Tenants see these resources' messages and facts, so both give counts and never name a pod.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from core import hostlist
from core.models import Record
from core.specs import Values
from core.text import brief, counted
from core.wants import Fields, Want, ref
from platforms.kubernetes import workloads
from platforms.kubernetes.client import Client
from platforms.kubernetes.discovery import survey_soon
from platforms.kubernetes.resources import Node
from platforms.kubernetes.workloads import Pod, Workloads
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource, Status
from sync.types import Edit, Observed, ResourceType, Session, Sort

TO_EVICT = "pods to evict"


class Whose(StrEnum):
    OTHERS = "other tenants"
    OWN = "the tenant"
    ANYONE = "anyone"


@dataclass
class Occupants:
    """Selects pods by node, owner and namespace."""

    nodes: Collection[str]
    whose: Whose
    tenant_id: int | None = None
    namespaces: list[str] = field(default_factory=list)  # empty means any namespace

    @classmethod
    def of(cls, wanted: Fields) -> Self:
        nodes = hostlist.expand(wanted["nodes"])
        return cls(nodes, Whose(wanted["pods of"]), wanted["tenant"], wanted["namespaces"] or [])

    def among(self, pods: Iterable[Pod], namespaces: dict[str, Values]) -> list[Pod]:
        own = str(self.tenant_id)
        tenants = {name: known["tenant_id"] for name, known in namespaces.items() if "tenant_id" in known}
        meant = {name for name, tenant in tenants.items() if (tenant == own) == (self.whose is Whose.OWN)}
        if self.namespaces:
            meant &= set(self.namespaces)
        nodes = set(self.nodes)
        return [p for p in pods if p.node in nodes and (self.whose is Whose.ANYONE or p.namespace in meant)]

    def surveyed(self, seen: Workloads) -> list[Pod]:
        return self.among(seen.pods_on(self.nodes), seen.namespaces)

    def want(
        self, type: type["NodesDrained"], target_id: int, key: str, node_ids: Collection[int] = ()
    ) -> Want:
        """A want that runs after the Nodes are updated, so that no new pod can arrive after the check."""
        fields: Fields = {
            "nodes": hostlist.fold(self.nodes),
            "pods of": self.whose,
            "tenant": self.tenant_id,
            "namespaces": self.namespaces or None,
        }
        after = [ref(target_id, Node.name, name) for name in self.nodes]
        return Want(target_id, type.name, key, fields | type.goal, after, node_ids)


@dataclass
class Finding:
    """The last result of a drain check. Nodes that it has not checked are in neither set."""

    busy: set[str] = field(default_factory=set)
    idle: set[str] = field(default_factory=set)


def findings(record: Record) -> dict[str, Finding]:
    """The results of the record's drain checks and evictions, by resource key."""
    own = Resource.objects.filter(contributions__record=record, type__in=(NodesDrained.name, Evicting.name))
    return {
        key: Finding(*(set(hostlist.expand(facts[state])) for state in ("busy", "idle")))
        for key, facts in own.values_list("key", "facts")
        if facts
    }


class NodesDrained(ResourceType[Client]):
    name = "vacancy"
    sort = Sort.PROOF
    timeout_seconds = 24 * 3600.0
    goal: Fields = {}

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        surveyed = Workloads(session.target)
        meant = {r.key: Occupants.of(r.wanted) for r in resources if r.wanted}
        # Listing pods is expensive, so empty nodes are checked again only if a survey saw pods on them.
        vacant = {r.key for r in resources if r.wanted and self._stays_vacant(r, meant[r.key], surveyed)}
        nodes = {node for key in meant.keys() - vacant for node in meant[key].nodes}
        pods = list(workloads.pods(session.client, nodes=nodes))
        namespaces = workloads.namespaces(session.client, session.installation) if pods else {}
        found = {}
        for resource in resources:
            if resource.wanted:
                occupants = meant[resource.key]
                there = [] if resource.key in vacant else occupants.among(pods, namespaces)
                found[resource.key] = self._observed(resource.wanted, occupants, there)
                if there and found[resource.key].facts != resource.facts:
                    survey_soon(session.target)  # approvers get the pods' names from the survey
        return found

    def _stays_vacant(self, resource: Resource, occupants: Occupants, surveyed: Workloads) -> bool:
        return resource.status == Status.LIVE and not occupants.surveyed(surveyed)

    def _observed(self, wanted: Fields, occupants: Occupants, pods: list[Pod]) -> Observed:
        busy = {pod.node for pod in pods}
        seen = Observed(
            facts={"busy": hostlist.fold(busy), "idle": hostlist.fold(set(occupants.nodes) - busy)}
        )
        if pods:
            whose = "" if occupants.whose is Whose.ANYONE else f" of {occupants.whose}"
            seen.waiting = f"Waiting for {counted(len(pods), 'pod')}{whose} to leave {brief(busy)}."
            if self.sort is Sort.PROOF and occupants.whose is Whose.OTHERS:
                seen.waiting += " If no approved plan evicts them, file the pool again unchanged to get one."
        return seen


class Evicting(NodesDrained):
    name = "eviction"
    sort = Sort.ACTION
    timeout_seconds = 3600.0
    goal = {TO_EVICT: None}

    def _stays_vacant(self, resource: Resource, occupants: Occupants, surveyed: Workloads) -> bool:
        return resource.status == Status.LIVE  # an approval covers one round of evictions

    def _observed(self, wanted: Fields, occupants: Occupants, pods: list[Pod]) -> Observed:
        seen = super()._observed(wanted, occupants, pods)
        seen.raw = [pod for pod in pods if not pod.leaving]
        seen.fields = wanted | {TO_EVICT: len(seen.raw) or None}
        return seen

    def disruptive(self, edit: Edit) -> bool:
        return True

    def write(self, session: Session[Client], edit: Edit) -> None:
        assert edit.seen is not None
        spared: Counter[str] = Counter()
        for pod in edit.seen.raw[: self.batch]:
            try:
                session.client.evict(pod.namespace, pod.name, uid=pod.uid)
            except TargetError as error:
                if error.target_wide:
                    raise
                if error.cause is Cause.RIGHTS:
                    raise TargetError(error.cause, "The account lacks the right to evict pods.") from error
                if "budget" in str(error).lower():
                    spared["A disruption budget does not let {} be evicted yet."] += 1
                elif error.cause not in (Cause.MISSING, Cause.CONFLICT):  # gone, replaced or being deleted
                    spared["The cluster refuses to evict {}, perhaps by an admission webhook."] += 1
        if spared:
            message = " ".join(sentence.format(counted(pods, "pod")) for sentence, pods in spared.items())
            raise TargetError(Cause.CONFLICT, message)
