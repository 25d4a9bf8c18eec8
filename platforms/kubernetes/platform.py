"""Kubernetes as a platform that has nodes and pools, and what a pool's plan says."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet

from core.changes import Change, Draft
from core.errors import Invalid
from core.kinds import kinds
from core.specs import Values
from core.text import brief, counted
from nodes.kinds import platform
from nodes.models import Claim, Pool, Sighting
from nodes.platforms import Members, Parked, Platform, Resize, Seen
from platforms.kubernetes import discovery, namespaces, pools, syntax
from platforms.kubernetes.discovery import selected
from platforms.kubernetes.models import Eviction
from platforms.kubernetes.resources import POOL_FIELDS, Node
from platforms.kubernetes.vacancy import Occupants, Vacancy, Whose
from platforms.kubernetes.workloads import Workloads, listed
from sync.models import Resource, Target
from sync.types import Want

kinds["pool"].admin_fields += pools.ADMIN_FIELDS


@platform
class Kubernetes(Platform):
    name, pool_spec = "kubernetes", pools.KubernetesPool

    def discover(self, target: Target, client: Any) -> tuple[list[Seen], Values]:
        return discovery.discover(target, client)

    def normalise(self, name: str) -> str:
        syntax.check_name(name.lower())
        return name.lower()

    def follows(self, pool: Pool) -> QuerySet[Sighting] | None:
        usable = pool.target.sightings.filter(missing_since=None, reserved="")
        if "selector" in pool.spec:
            return usable.filter(pk__in=[one.pk for one in selected(pool.target, pool.spec["selector"])])
        return usable.filter(facts__machineset=pool.spec["machineset"]) if "machineset" in pool.spec else None

    def render(self, pool: Pool, members: Members) -> Iterable[Want]:
        return pools.render(pool, members)

    def busy(self, pool: Pool) -> set[str]:
        occupants = pools.own_pods(pool, [member.name for member in Members(pool).all])
        return {pod.node for pod in occupants.surveyed(Workloads(pool.target))}

    def park(self, target: Target, nodes: list[Parked]) -> Iterator[Want]:
        for node in nodes:
            yield Want(target.pk, Node.name, node.name, pools.CLOSING, nodes=[node.node_id])
            if node.leaving:
                yield Occupants([node.name], Whose.ANYONE).want(
                    Vacancy, target.pk, f"node {node.name}", [node.node_id]
                )

    def found(self, pool: Pool) -> set[str] | None:
        drifted = Resource.objects.filter(contributions__record=pool, type=Node.name, drift__isnull=False)
        lost = {
            key
            for key, drift in drifted.values_list("key", "drift")
            if drift and POOL_FIELDS[0] in drift["fields"]
        }
        if not lost or self.follows(pool) is not None:
            return None
        return {member.name for member in Members(pool).held} - lost

    def review(self, change: Change, resize: Resize, draft: Draft) -> None:
        pool, seen = change.record, Workloads(change.record.target)
        spaces, had = (pools.spaces(spec or {}) for spec in (change.after, change.before))
        namespaces.review(change, draft, pool.target, spaces, had)
        if staying := pools.own_pods(pool, [one.name for one in resize.dropped]).surveyed(seen):
            count = counted(len(staying), "pod")
            draft.say(
                change, f"On the nodes that go back: {count}, left running until another pool needs them."
            )
        if resize.dropped:
            discovery.survey_soon(pool.target, timedelta())  # for the plan of whoever gets them next
        if change.remove:
            return
        nodes = [*resize.kept, *resize.added]
        if change.alters("selector") and "selector" in pool.spec:
            _review_selector(change, nodes, draft)
        if pool.spec["exclusive"]:
            tainted = nodes if change.alters("exclusive") else resize.added
            if agents := seen.kept_off(pools.own_taints(pool), [one.labels for one in tainted]):
                text = f"The pool's taint keeps these DaemonSets off its nodes: {listed(agents)}."
                draft.warn(change, "", staff_text=f"{text} To run there, they must tolerate {syntax.POOL}.")
            if pool.started:
                _review_hand_over(change, nodes, seen, draft)


def _review_selector(change: Change, nodes: list[Sighting], draft: Draft) -> None:
    """Pods go wherever the label is, so every node that has it must be the pool's."""
    pool, ours = change.record, {one.name for one in nodes}
    if others := [one.name for one in selected(pool.target, pool.spec["selector"]) if one.name not in ours]:
        raise Invalid(
            {"selector": [f"It also matches nodes that are reserved or in a pool: {brief(others)}."]}
        )
    if not nodes:
        draft.warn(change, f"No node has {pool.spec['selector']} now, so pods will wait until one does.")


def _review_hand_over(change: Change, nodes: list[Sighting], seen: Workloads, draft: Draft) -> None:
    pool, names = change.record, [one.name for one in nodes]
    strays = Occupants(names, Whose.OTHERS, pool.tenant_id).surveyed(seen)
    if unmanaged := [
        pod for pod in seen.pods_on(names) if "tenant_id" not in seen.namespaces.get(pod.namespace, {})
    ]:
        draft.say(change, "", staff_text=f"These pods belong to no tenant, and stay: {listed(unmanaged)}.")
    if not strays:
        return
    occupied, spaces = {pod.node for pod in strays}, sorted({pod.namespace for pod in strays})
    text = f"Evicts other tenants' pods from {brief(occupied)}, within their disruption budgets"
    draft.danger(change, f"{text}.", staff_text=f"{text}: {listed(strays)}.")
    draft.decide([change.key, spaces])
    node_ids = {one.node_id for one in nodes if one.name in occupied}
    claims = pool.claims.filter(state__in=Claim.WANTED).values_list("pk", "node")
    last_holders = Claim.objects.filter(node__in=node_ids, state=Claim.State.RELEASING).exclude(pool=None)
    draft.touch(last_holders.values_list("pool", flat=True))
    Eviction.objects.filter(pool=pool).delete()
    Eviction.objects.create(
        pool=pool, namespaces=spaces, claims=[pk for pk, node in claims if node in node_ids]
    )
