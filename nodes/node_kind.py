"""The node kind: what admins set on a node, such as hardware, names on targets and maintenance."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from core import bulk
from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import MapOf, Matching, OptionalNumber, Text
from core.kinds import Kind
from core.registry import hooks
from core.specs import Spec, Values
from nodes import inventory
from nodes.hooks import NodeHooks
from nodes.models import Claim, Node, NodeName, Sighting
from nodes.platforms import platform, platforms
from sync.models import Target


def _count(label: str) -> OptionalNumber:
    messages = {"invalid": "Give a whole number in digits alone, with no separators, exponent or unit."}
    return OptionalNumber(label=label, error_messages=messages)


def _text(label: str, max_length: int, help_text: str = "") -> Text:
    return Text(label=label, max_length=max_length, required=False, allow_blank=True, help_text=help_text)


class NodeSpec(Spec):
    name = Matching(
        r"^[\w][\w.:-]*(@[a-z0-9-]+)?\Z",
        "A node's name has letters, digits, dots and hyphens.",
        max_length=253,
        help_text="Where two nodes share a name, add the target: worker1@k8s.",
    )
    rack = _text("Rack", 100)
    cpus = _count("CPUs")
    cpu_model = _text("CPU model", 200)
    memory_gib = _count("Memory (GiB)")
    gpus = _count("GPUs")
    gpu_model = _text("GPU model", 200)
    uuid = _text("Hardware UUID", 64)
    serial = _text("Serial number", 100)
    names = MapOf(
        Text(max_length=253),
        required=False,
        help_text="Its name on each target, where hardware ids don't show that they are one machine.",
    )
    maintenance = _text(
        "Out of service", 200, help_text="Why it must not be handed out. Empty if in service."
    )

    def validate(self, values: Values) -> Values:
        return values | {
            name: inventory.identifier(values[name]) for name in inventory.IDENTIFIERS if name in values
        }


def find(keys: Collection[str]) -> dict[str, list[Node]]:
    """The nodes that match each key: a node's own name, its name on any target, or `name@target`."""
    found = defaultdict(list)
    for node in bulk.among(Node.objects.all(), "name", keys):
        found[node.name].append(node)
    others = set(keys) - found.keys()
    sightings = Sighting.objects.select_related("node", "target")
    for sighting in bulk.among(sightings, "name", {key.partition("@")[0] for key in others}):
        for key in others & {sighting.name, f"{sighting.name}@{sighting.target.name}"}:
            if sighting.node not in found[key]:
                found[key].append(sighting.node)
    return found


def one(key: str, nodes: list[Node]) -> Node:
    if len(nodes) > 1:
        raise Invalid({"name": [f"{len(nodes)} nodes are named {key}. Say which, as in {key}@TARGET."]})
    return nodes[0]


class NodeKind(Kind[Node]):
    """What discovery can't know of a machine: its rack, its other names, that it is out of service."""

    name, plural = "node", "nodes"
    spec = NodeSpec
    order = 15

    def current(self, keys: Collection[str]) -> dict[str, Values]:
        return {key: (nodes[0].spec or {}) | {"name": key} for key, nodes in find(keys).items()}

    def export(self) -> Iterator[Values]:
        described = Node.objects.filter(spec__isnull=False).order_by("pk")
        return filter(None, described.values_list("spec", flat=True).iterator())

    def put(self, changes: list[Change[Node]], draft: Draft) -> None:
        self._attach(changes)
        for change in changes:
            if change.record is None:
                with change.blamed():
                    change.record = self._new(change.key)
            change.record.spec = change.after
            inventory.describe(change.record, {})
        known = [change.record for change in changes if change.record.pk]
        bulk.update(known, ["spec"])
        Node.objects.bulk_create(change.record for change in changes if not change.record.pk)
        if linking := [change for change in changes if change.alters("names")]:
            _link_all(linking, draft)
        inventory.recompute({node.pk for node in known} | {change.record.pk for change in linking})

    def remove(self, changes: list[Change[Node]], draft: Draft) -> None:
        """Clear the node's spec. Delete the node too, if no target lists it and it has no claims."""
        self._attach(changes)
        ids = [change.record.pk for change in changes]
        nodes = bulk.among(Node.objects.all(), "pk", ids)
        nodes.update(spec=None)
        bulk.among(NodeName.objects.all(), "node", ids).delete()
        listed = Sighting.objects.filter(missing_since=None).values("node")
        nodes.filter(claims=None).exclude(pk__in=listed).delete()
        inventory.recompute(ids)

    def _attach(self, changes: list[Change[Node]]) -> None:
        found = find([change.key for change in changes])
        for change in changes:
            if change.key in found:
                with change.blamed():
                    change.record = one(change.key, found[change.key])

    def _new(self, key: str) -> Node:
        if "@" in key:
            raise Invalid({"name": ["That target has no such node."]})
        return Node(name=key)


def _link_all(changes: list[Change[Node]], draft: Draft) -> None:
    targets = {target.name: target for target in Target.objects.filter(type__in=platforms())}
    bulk.among(NodeName.objects.all(), "node", (change.record.pk for change in changes)).delete()
    rows = []
    for change in changes:
        with change.blamed():
            _link(change, targets, draft)
        rows += [(change, *pair) for pair in NodeSpec.of(change.after).names.items()]
    others = bulk.among(NodeName.objects.all(), "name", {name for _, _, name in rows})
    nodes = {
        (target, name): node for target, name, node in others.values_list("target_name", "name", "node__name")
    }
    for change, target, name in rows:
        with change.blamed():
            if other := nodes.get((target, name)):
                raise Invalid(
                    {"names": [f"{name} on {target} is {other}. Take it out of that node's names too."]}
                )
        nodes[target, name] = change.record.name
    NodeName.objects.bulk_create(
        NodeName(node=change.record, target_name=target, name=name) for change, target, name in rows
    )


def _link(change: Change[Node], targets: dict[str, Target], draft: Draft) -> None:
    """Attach the sightings named in the spec to this node. Discovery attaches those that appear later."""
    node = change.record
    names = NodeSpec.of(node.spec).names
    for target_name, name in names.items():
        if (target := targets.get(target_name)) is None:
            raise Invalid({"names": [f"There is no target with nodes named {target_name}."]})
        try:
            name = names[target_name] = platform(target.type).normalise(name)
        except ValueError as error:
            raise Invalid({"names": [str(error)]}) from error
        sighting = target.sightings.filter(name=name).exclude(node=node).first()
        if sighting is None:
            continue
        if node.sightings.filter(target=target).exists():
            raise Invalid({"names": [f"{node} already has another name on {target_name}."]})
        twin, active = sighting.node, Claim.objects.exclude(state=Claim.State.ENDED)
        claims = active.filter(node=twin, pool__target=target)
        if claims.exists() and active.filter(node=node).exists():
            raise Invalid({"names": [f"{node} and {name} are both in pools. Give one of them back first."]})
        twin.claims.filter(pool__target=target).update(node=node)
        draft.touch(node.claims.exclude(pool=None).values_list("pool", flat=True))
        sighting.node = node
        sighting.save()
        if Node.objects.filter(pk=twin.pk, sightings=None, claims=None, spec__isnull=True).exists():
            for merge in hooks.of(NodeHooks.merge):
                merge(twin, node)
            twin.delete()
    node.save(update_fields=["spec"])
