"""Kubernetes as a platform: how a cluster is reached and surveyed, and what a pool's plan says."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from django.db.models import QuerySet

from core.changes import Change, Draft
from core.errors import Invalid
from core.specs import Values
from core.text import brief, counted
from core.wants import Want
from nodes.models import Claim, Pool, Sighting
from nodes.platforms import Members, Parked, Platform, Resize, Seen
from platforms.kubernetes import (
    admission,
    discovery,
    importers,
    namespaces,
    pools,
    syntax,
    watching,
    workloads,
)
from platforms.kubernetes.client import Client
from platforms.kubernetes.discovery import selected
from platforms.kubernetes.draining import NodesDrained, Occupants, Whose
from platforms.kubernetes.models import Eviction
from platforms.kubernetes.openshift import locations
from platforms.kubernetes.pools import KubernetesPool
from platforms.kubernetes.resources import POOL_FIELDS, Node
from platforms.kubernetes.target import ClusterSpec, rights_needed
from platforms.kubernetes.workloads import Workloads, listed
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource, Target


class Kubernetes(Platform[Client]):
    name, spec, pool_spec = "kubernetes", ClusterSpec, pools.KubernetesPool
    can_watch = True

    def connect(self, target: Target) -> Client:
        from platforms.kubernetes.client.api import Kubernetes as Api

        kubeconfig = target.credential()
        assert kubeconfig is not None
        return Api(kubeconfig, context=ClusterSpec.of(target).kube_context or None)

    def check(self, target: Target, client: Client) -> None:
        if missing := [str(right) for right in rights_needed(target) if not client.may(right)]:
            message = f"The account lacks the right to {', '.join(missing)}. Apply deploy/rbac.yaml."
            raise TargetError(Cause.RIGHTS, message)

    def identity(self, client: Client) -> str:
        return str(client.identity())

    def review(self, change: Change[Target], draft: Draft) -> None:
        target = change.record
        if change.before and change.alters("namespaces_by") and target.used_by.filter(removed=False).exists():
            raise Invalid({"namespaces_by": ["This can't change while records use the cluster."]})
        if change.alters("admission_policy") and ClusterSpec.of(target).admission_policy == "none":
            draft.warn(change, "Without the admission policy, a tenant's pod can reach other pools' nodes.")
        if change.alters("admission_policy") and ClusterSpec.of(target).admission_policy == "cluster":
            text = "Outside the exempt namespaces, pods that name a node or tolerate every taint are refused."
            draft.warn(change, f"{text} Many agents do so: exempt theirs.")

    def watch(self, target: Target, client: Client) -> Iterator[tuple[str, str] | None]:
        return watching.changed_nodes(target, client)

    def discover(self, target: Target, client: Client) -> tuple[list[Seen], Values]:
        return discovery.discover(target, client)

    def survey(self, target: Target, client: Client) -> Iterator[Values]:
        workloads.survey(target, client)
        yield locations.survey(target, client)

    def render(self, target: Target) -> Iterator[Want]:
        return admission.render(target)

    def adoptable(self, target: Target) -> dict[str, list[Values]]:
        return importers.adoptable(target)

    def normalise(self, name: str) -> str:
        syntax.check_name(name.lower())
        return name.lower()

    def follows(self, pool: Pool) -> QuerySet[Sighting] | None:
        spec, usable = KubernetesPool.of(pool), pool.target.sightings.filter(missing_since=None, reserved="")
        if spec.selector:
            return usable.filter(pk__in=[one.pk for one in selected(pool.target, spec.selector)])
        return usable.filter(facts__machineset=spec.machineset) if spec.machineset else None

    def render_pool(self, pool: Pool, members: Members) -> Iterable[Want]:
        return pools.render(pool, members)

    def busy(self, pool: Pool) -> set[str]:
        occupants = pools.own_pods(pool, [member.name for member in Members(pool).all])
        return {pod.node for pod in occupants.surveyed(Workloads(pool.target))}

    def park(self, target: Target, nodes: list[Parked]) -> Iterator[Want]:
        for node in nodes:
            yield Want(target.pk, Node.name, node.name, pools.CLOSING, nodes=[node.node_id])
            if node.leaving:
                yield Occupants([node.name], Whose.ANYONE).want(
                    NodesDrained, target.pk, f"node {node.name}", [node.node_id]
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

    def review_pool(self, change: Change[Pool], resize: Resize, draft: Draft) -> None:
        pool, seen = change.record, Workloads(change.record.target)
        spaces, had = (pools.spaces(spec or {}) for spec in (change.after, change.before))
        namespaces.review(change, draft, pool.target, spaces, had)
        if staying := pools.own_pods(pool, [one.name for one in resize.dropped]).surveyed(seen):
            count = counted(len(staying), "pod")
            draft.say(
                change, f"On the nodes that go back: {count}, left running until another pool needs them."
            )
        if resize.dropped:
            discovery.survey_soon(pool.target, timedelta())  # so the next plan sees what runs there
        if change.remove:
            return
        nodes = [*resize.kept, *resize.added]
        if change.alters("selector") and KubernetesPool.of(pool).selector:
            _review_selector(change, nodes, draft)
        if KubernetesPool.of(pool).exclusive:
            tainted = nodes if change.alters("exclusive") else resize.added
            if agents := seen.kept_off(pools.own_taints(pool), [one.labels for one in tainted]):
                text = f"The pool's taint keeps these DaemonSets off its nodes: {listed(agents)}."
                draft.warn(change, "", staff_text=f"{text} To run there, they must tolerate {syntax.POOL}.")
            if pool.started:
                _review_hand_over(change, nodes, seen, draft)


def _review_selector(change: Change[Pool], nodes: list[Sighting], draft: Draft) -> None:
    """Pods can run on any node that matches the selector, so all of those must be in the pool."""
    pool, ours = change.record, {one.name for one in nodes}
    selector = KubernetesPool.of(pool).selector
    if others := [one.name for one in selected(pool.target, selector) if one.name not in ours]:
        raise Invalid(
            {"selector": [f"It also matches nodes that are reserved or in a pool: {brief(others)}."]}
        )
    if not nodes:
        draft.warn(change, f"No node has {selector} now, so pods will wait until one does.")


def _review_hand_over(change: Change[Pool], nodes: list[Sighting], seen: Workloads, draft: Draft) -> None:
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
