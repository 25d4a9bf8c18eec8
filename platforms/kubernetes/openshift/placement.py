"""Moves OpenShift's router, registry, monitoring and logging to one of the site's pools."""

from collections.abc import Iterator

from rest_framework import serializers

from core import hostlist
from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import Name, Typed
from core.models import Record
from core.specs import Spec, Values
from core.text import brief, counted
from core.wants import Fields, Want, ref
from nodes.models import Claim, Pool, Sighting
from platforms.kubernetes import labels, pools, spread, workloads
from platforms.kubernetes.client import Client
from platforms.kubernetes.openshift import locations
from platforms.kubernetes.openshift.components import Router
from platforms.kubernetes.openshift.locations import Place
from platforms.kubernetes.policy import Confinement
from platforms.kubernetes.resources import Node
from sync.models import Resource
from sync.types import Observed, ResourceType, Session, Sort
from tenants.records import RecordKind, Reference


class Components(Typed[list[str]], serializers.MultipleChoiceField):
    empty = list


class PlacementSpec(Spec):
    name = Name(help_text="For this placement, such as infra.")
    pool = Reference("pool", help_text="One of the site's own pools, on an OpenShift cluster.")
    components = Components(
        choices=list(locations.COMPONENTS), required=False, help_text="If none, all that the cluster has."
    )


def pool_of(placement: Record) -> Pool:
    return Pool.objects.select_related("target").get(key=PlacementSpec.of(placement).pool)


def nodes_of(pool: Pool) -> list[Sighting]:
    held = pool.claims.filter(state=Claim.State.HELD).values("node")
    return list(pool.target.sightings.filter(node__in=held, missing_since=None).select_related("node"))


class Placement(RecordKind[Record]):
    """Runs OpenShift's router, image registry, monitoring or logging on one of the site's pools."""

    name, plural = "placement", "placements"
    spec = PlacementSpec
    order = 60
    listed_fields = ("pool", "components")

    def clean(self, spec: Spec, values: Values) -> Values:
        values = spec.run_validation(values)
        pool = Pool.objects.filter(key=values["pool"], tenant=None, target__type="kubernetes").first()
        if pool is None:
            raise Invalid({"pool": [f"The site has no pool named {values['pool']} on a Kubernetes target."]})
        found = locations.places(pool.target)
        chosen = values.get("components") or found or locations.COMPONENTS
        if absent := sorted(set(chosen) - found.keys()):
            raise Invalid({"components": [f"Not found on {pool.target.name}: {', '.join(absent)}."]})
        return values | {"components": [name for name in locations.COMPONENTS if name in chosen]}

    def saved(self, change: Change[Record], draft: Draft) -> None:
        change.record.uses.add(pool_of(change.record).target_id)  # an upgrade changes the fields

    def review(self, changes: list[Change[Record]], draft: Draft) -> None:
        for change in changes:
            pool, moved = pool_of(change.record), ", ".join(PlacementSpec.of(change.record).components)
            if change.remove:
                draft.warn(change, f"These restart, with the placement that they had before: {moved}.")
                continue
            if not (nodes := nodes_of(pool)):
                with change.blamed():
                    raise Invalid({"pool": [f"{pool.name} has no nodes, so the components could not run."]})
            draft.warn(change, f"These restart on {brief(node.name for node in nodes)}: {moved}.")
            if len(nodes) == 1:
                draft.warn(change, "On one node, components whose replicas keep apart will run only one.")
            for warning in spread.warnings(pool.target, nodes):
                draft.warn(change, warning)

    def render(self, record: Record) -> Iterator[Want]:
        pool = pool_of(record)
        target, names = pool.target, {node.name for node in nodes_of(pool)}
        confinement, places = _confinement(pool, names), locations.places(target)
        labelled = [ref(target.pk, Node.name, name) for name in names]
        for component in PlacementSpec.of(record).components:
            own = places.get(component, [])
            edits = [Want(target.pk, one.type, one.key, _fields(one, confinement), labelled) for one in own]
            yield from (edit for edit in edits if edit.fields)
            if pods := sorted({place.pods for place in own if place.pods}):
                where = {"pods": pods, "nodes": hostlist.fold(names)}
                yield Want(target.pk, ComponentPods.name, component, where, [edit.ref for edit in edits])


def _confinement(pool: Pool, names: set[str]) -> Confinement:
    """The pool's confinement, plus the taints that admins have put on its nodes."""
    own = pools.confinement(pool)
    taints = [
        taint
        for record in labels.on(pool.target)
        for taint in labels.taints_of(labels.LabelsSpec.of(record))
        if any(node.name in names for node in labels.nodes_of(labels.LabelsSpec.of(record), pool.target))
    ]
    return Confinement(own.selector, [*own.taints, *taints])


def _fields(place: Place, confinement: Confinement) -> Fields:
    """Replace the whole selector, or its old keys would still have to match. Keep other tolerations."""
    fields: Fields = {
        f"{place.path}.tolerations[{taint.key}:{taint.effect}]": taint.toleration()
        for taint in confinement.taints
    }
    if place.pods:
        selector = dict(confinement.selector)
        fields[f"{place.path}.nodeSelector"] = (
            {"matchLabels": selector} if place.type == Router.name else selector
        )
    return fields


class ComponentPods(ResourceType[Client]):
    """The facts are the component's pods, and the node of each."""

    name = "component"
    sort = Sort.PROOF
    timeout_seconds = 1800.0

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        return {r.key: self._look(session, r.key, r.wanted) for r in resources if r.wanted}

    def _look(self, session: Session[Client], component: str, wanted: Fields) -> Observed:
        starts, nodes = tuple(wanted["pods"]), set(hostlist.expand(wanted["nodes"]))
        listed = workloads.pods(session.client, namespace=starts[0].partition("/")[0])
        pods = {pod.name: pod.node for pod in listed if str(pod).startswith(starts)}
        seen = Observed(facts={"pods": pods})
        if astray := [node for node in pods.values() if node not in nodes]:
            where = brief({node or "(none)" for node in astray})
            seen.waiting = (
                f"Waiting for the {component}'s operator to move {counted(len(astray), 'pod')} from {where}."
            )
        return seen
