"""Stores what discovery finds. Nothing is deleted: a node that vanishes is marked missing."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from operator import attrgetter

from django.utils import timezone

from core import audit, bulk
from core.models import Site
from core.registry import hooks
from core.specs import Values
from core.text import brief
from nodes import offers
from nodes.hooks import NodeHooks
from nodes.models import HARDWARE, Node, NodeName, Sighting
from nodes.platforms import Seen
from sync.drivers.errors import Cause, TargetError
from sync.models import Target
from sync.survey import note_news

REPORTED = ("role", "state", "healthy", "reserved", "labels", "facts")
SAVED = (*REPORTED, "hardware", "offered", "missing_since")
IDENTIFIERS = ("uuid", "serial")
# Placeholder values that firmware reports for an unset UUID or serial number.
PLACEHOLDER = re.compile(
    r"^([0f-]*|none|n/?a|unknown|not .*|to be filled.*|default string|0?123456789.*|03000200-0400-.*)$"
)


def identifier(text: str) -> str:
    return "" if PLACEHOLDER.match(text := text.strip().lower()) else text


def take_in(target: Target, seen: list[Seen]) -> bool:
    """Returns whether anything changed."""
    known = {sighting.name: sighting for sighting in target.sightings.all()}
    if not seen and known:
        raise TargetError(
            Cause.GARBLED, f"{target.name} suddenly lists no nodes, so the inventory is left as it was."
        )
    if not any(_differences(target, known, seen)):  # the usual case, which needs no lock
        return False
    with Site.lock():
        target.refresh_from_db()
        changed, new = _differences(
            target, {sighting.name: sighting for sighting in target.sightings.all()}, seen
        )
        bulk.update(changed, SAVED)
        _place(target, new)
        note_news(target)
        recompute({sighting.node_id for sighting in changed + new})
        lost = [sighting for sighting in changed if sighting.missing_since]
        for action, sightings in (("nodes.found", new), ("nodes.missing", lost)):
            if sightings:
                audit.log(action, target, brief(sighting.name for sighting in sightings), actor=None)
    return True


def _differences(
    target: Target, known: dict[str, Sighting], seen: list[Seen]
) -> tuple[list[Sighting], list[Sighting]]:
    changed: list[Sighting] = []
    new: list[Sighting] = []
    covered, state = offers.covers(target), attrgetter(*SAVED)
    for one in seen:
        sighting = known.get(one.name) or Sighting(target=target, name=one.name)
        was = state(sighting)
        for name in REPORTED:
            setattr(sighting, name, getattr(one, name))
        hardware = {name: getattr(one, name) for name in HARDWARE}
        hardware |= {name: identifier(getattr(one, name)) for name in IDENTIFIERS}
        sighting.hardware = {name: value for name, value in hardware.items() if value}
        sighting.offered, sighting.missing_since = covered(sighting), None
        if sighting.pk is None:
            new.append(sighting)
        elif state(sighting) != was:
            changed.append(sighting)
    for name in known.keys() - {one.name for one in seen}:
        if known[name].missing_since is None:
            known[name].missing_since = timezone.now()
            changed.append(known[name])
    return changed, new


def _place(target: Target, sightings: list[Sighting]) -> None:
    """Give each new sighting its node: one that an admin linked, one with the same hardware, or a new one."""
    unseen = Node.objects.exclude(sightings__target=target)
    linked = NodeName.objects.filter(target_name=target.name).exclude(node__sightings__target=target)
    matches = {("name", name): pk for name, pk in linked.values_list("name", "node")}
    for field in IDENTIFIERS:
        reported = Counter(filter(None, (sighting.hardware.get(field) for sighting in sightings)))
        rows = list(bulk.among(unseen.values_list(field, "pk"), field, reported))
        stored = Counter(value for value, _ in rows)
        # Blades can share a chassis serial, so only a value that is unique on both sides counts.
        matches |= {(field, value): pk for value, pk in rows if reported[value] == stored[value] == 1}
    taken, unmatched = set(), []
    for sighting in sightings:
        clues = [("name", sighting.name), *((field, sighting.hardware.get(field)) for field in IDENTIFIERS)]
        if node_id := next(
            (matches[clue] for clue in clues if clue in matches and matches[clue] not in taken), None
        ):
            sighting.node_id = node_id
            taken.add(node_id)
        else:
            unmatched.append(sighting)
    nodes = Node.objects.bulk_create(Node(name=sighting.name, **sighting.hardware) for sighting in unmatched)
    for sighting, node in zip(unmatched, nodes, strict=True):
        sighting.node_id = node.pk
    bulk.insert(sightings)


def recompute(node_ids: Collection[int]) -> None:
    """Set each node's hardware from its sightings, the hardware hooks and its spec."""
    reports: dict[int, Values] = defaultdict(dict)
    newest_first = Sighting.objects.order_by("-pk").values_list("node", "hardware")
    for node_id, hardware in bulk.among(newest_first, "node", node_ids):
        reports[node_id] |= hardware
    for source in hooks.of(NodeHooks.hardware):
        for node_id, hardware in source(node_ids).items():
            reports[node_id] |= hardware
    nodes = bulk.among(Node.objects.all(), "pk", node_ids)
    bulk.update([node for node in nodes if describe(node, reports[node.pk])], DESCRIBED)


DESCRIBED = (*HARDWARE, *IDENTIFIERS, "maintenance")
BLANK = {name: getattr(Node(), name) for name in DESCRIBED}


def describe(node: Node, reported: Values) -> bool:
    """Returns whether the node changed."""
    known = BLANK | reported | (node.spec or {})
    changed = {name: known[name] for name in DESCRIBED if getattr(node, name) != known[name]}
    vars(node).update(changed)
    return bool(changed)
