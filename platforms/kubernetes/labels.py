"""Labels, roles and taints that admins put on Nodes."""

from collections.abc import Iterator

from core import bulk, hostlist
from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import ADVANCED, HostList, ListOf, MapOf, Name
from core.models import Record
from core.specs import Spec, Values
from core.text import brief, counted
from core.wants import Want
from nodes.models import Claim, Sighting
from platforms.kubernetes import spread, syntax
from platforms.kubernetes.discovery import selected
from platforms.kubernetes.resources import Node, node_fields
from platforms.kubernetes.specs import Checked, Entries, Selector
from platforms.kubernetes.syntax import ROLE, Taint
from platforms.kubernetes.target import cluster_of, cluster_reference
from platforms.kubernetes.workloads import Workloads, listed
from sync.models import Target
from tenants.records import RecordKind, Reference

KIND = "node-labels"
WAYS = ("nodes", "selector", "pool", "hosts")
INFRA = f"{ROLE}infra"


def _check_role(role: str) -> None:
    syntax.check_node_label(ROLE + role, "")


class LabelsSpec(Spec):
    name = Name(max_length=60, help_text="For this set of labels, such as infra.")
    target = cluster_reference()
    nodes = HostList(required=False, help_text="Which Nodes, such as worker[2-4].")
    selector = Selector(required=False, help_text="Or all that have a label, such as rack=r7.")
    pool = Reference("pool", required=False, help_text="Or those of one of the site's own pools.")
    roles = ListOf(Checked(_check_role), required=False, help_text="Such as infra.")
    labels = Entries(syntax.check_node_label, help_text="Others' labels stay as they are.")
    taints = ListOf(Checked(syntax.node_taint), required=False, help_text="Each as key=value:NoSchedule.")
    hosts = MapOf(
        Entries(syntax.check_node_label),
        required=False,
        help_text="Or each Node's own labels, as an imported inventory gives them.",
        style=ADVANCED,
    )

    def validate(self, values: Values) -> Values:
        if len(values.keys() & WAYS) != 1:
            raise Invalid({"nodes": ["Give one of nodes, selector, pool and hosts."]})
        if "hosts" not in values and not any(map(values.get, ("labels", "roles", "taints"))):
            raise Invalid({"labels": ["Give a label, a role or a taint."]})
        if len({(taint.key, taint.effect) for taint in taints_of(self.of(values))}) < len(
            values.get("taints", ())
        ):
            raise Invalid({"taints": ["Two taints can't have the same key and effect."]})
        return values


def taints_of(spec: LabelsSpec) -> list[Taint]:
    return list(map(Taint.parse, spec.taints))


def _named(spec: LabelsSpec) -> list[str]:
    return [*spec.hosts, *hostlist.expand(spec.nodes.lower())]


def nodes_of(spec: LabelsSpec, target: Target) -> list[Sighting]:
    if spec.selector:
        return selected(target, spec.selector)
    if spec.pool:
        held = Claim.objects.filter(pool__key=spec.pool, state=Claim.State.HELD).values("node")
        return list(target.sightings.filter(node__in=held))
    return list(bulk.among(target.sightings.all(), "name", _named(spec)))


def _labels(spec: LabelsSpec, node: str) -> dict[str, str]:
    roles = {ROLE + role: "" for role in spec.roles}
    return roles | spec.labels | spec.hosts.get(node, {})


def on(target: Target) -> list[Record]:
    return list(target.used_by.filter(kind=KIND, removed=False))


def managed(target: Target) -> dict[str, dict[str, str]]:
    """The labels that the target's node-labels records set, by Node name."""
    hosts: dict[str, dict[str, str]] = {}
    for record in on(target):
        for node in nodes_of(LabelsSpec.of(record), target):
            hosts.setdefault(node.name, {}).update(_labels(LabelsSpec.of(record), node.name))
    return hosts


class NodeLabels(RecordKind[Record]):
    """Labels, roles and taints on some of a Kubernetes cluster's Nodes."""

    name = plural = KIND
    spec = LabelsSpec
    fixed_fields = ("target",)
    listed_fields = ("target", "nodes", "roles", "labels", "taints")

    def merge(self, spec: Spec, before: Values, given: Values) -> Values:
        if any(given.get(way) is not None for way in WAYS):  # each replaces the others
            before = {name: value for name, value in before.items() if name not in WAYS}
        return super().merge(spec, before, given)

    def review(self, changes: list[Change[Record]], draft: Draft) -> None:
        for change in changes:
            target = cluster_of(change.record)
            # Placements tolerate these taints, so they need rendering again.
            draft.touch(target.used_by.filter(kind="placement").values_list("pk", flat=True))
            if change.after:
                with change.blamed():
                    _review(change, LabelsSpec.of(change.after), target, draft)

    def render(self, record: Record) -> Iterator[Want]:
        target, taints = cluster_of(record), taints_of(LabelsSpec.of(record))
        for node in nodes_of(LabelsSpec.of(record), target):
            if fields := node_fields(_labels(LabelsSpec.of(record), node.name), taints):
                yield Want(
                    target.pk,
                    Node.name,
                    node.name,
                    fields,
                    nodes=[node.node_id],
                    found=node_fields(node.labels),
                )


def _review(change: Change[Record], spec: LabelsSpec, target: Target, draft: Draft) -> None:
    if spec.pool and not target.pools.filter(key=spec.pool).exists():
        raise Invalid({"pool": [f"The pool {spec.pool} is not on {target.name}."]})
    nodes = nodes_of(spec, target)
    if unknown := set(_named(spec)) - {node.name for node in nodes}:
        if spec.has("nodes"):
            raise Invalid({"nodes": [f"{target.name} has no Node named {brief(unknown)}."]})
        draft.warn(
            change, f"{target.name} has no Node named {brief(unknown)}. One that registers is labelled."
        )
    elif not nodes and not spec.has("hosts"):
        draft.warn(change, "No Node is selected now.")
    _review_taints(change, nodes, target, draft)
    if any(INFRA in _labels(spec, node.name) for node in nodes):
        ours = {name for name, labels in managed(target).items() if INFRA in labels}
        present = target.sightings.filter(missing_since=None).select_related("node")
        for warning in spread.warnings(
            target, [one for one in present if one.name in ours or INFRA in one.labels]
        ):
            draft.warn(change, warning)


def _review_taints(change: Change[Record], nodes: list[Sighting], target: Target, draft: Draft) -> None:
    taints, names = taints_of(LabelsSpec.of(change.record)), [node.name for node in nodes]
    if not taints or not any(map(change.alters, ("taints", *WAYS))):
        return
    if evicting := [taint for taint in taints if taint.effect == "NoExecute"]:
        text = f"{listed(evicting)} at once evicts the pods on {counted(len(names), 'Node')}: {brief(names)}."
        draft.danger(change, f"{text} Only those that tolerate it stay, whatever their disruption budgets.")
    if agents := Workloads(target).kept_off(taints, [node.labels for node in nodes]):
        draft.warn(change, f"The taints keep these DaemonSets off the Nodes: {listed(agents)}.")
