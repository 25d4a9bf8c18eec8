"""Every node as a square in its rack."""

from collections import Counter, defaultdict
from math import ceil, sqrt

from capacity import moves
from capacity.pictures import OTHERS_COLOUR, colours
from capacity.usage import SITE
from core import hostlist
from core.specs import Values
from nodes.models import Claim, Node, Sighting

VIEWS = ("tenant", "platform", "health")
MOST_LINKED = 1500  # with more nodes, link each rack instead of each node, to keep the page small
FIXED = {
    "free": "#9aa5b480",
    "not offered": "#9aa5b430",
    "on no target": "#9aa5b430",
    "booked": "#8668d650",
    "moving": "#e0b000",
    "healthy": "#2f9e62",
    "unhealthy": "#d9363e",
    "out of service": "#e8832a",
    "missing": "#8668d6",
}
FADED = "#9aa5b420"


def _labels(view: str, nodes: list[tuple]) -> dict[int, str]:
    seen = defaultdict(list)
    columns = ("node", "parked", "target__name", "healthy", "missing_since", "offered")
    for node_id, *sighting in Sighting.objects.order_by("pk").values_list(*columns):
        seen[node_id].append(sighting)
    claims = Claim.objects.filter(state__in=Claim.OCCUPYING).values_list(
        "node", "tenant_name", "pool__target__name"
    )
    holders = {node_id: (tenant or SITE, target) for node_id, tenant, target in claims}
    booked = set(Claim.objects.filter(state=Claim.State.BOOKED).values_list("node", flat=True))
    moving = set(moves.OPEN.values_list("node", flat=True))

    def label(node_id: int, maintenance: str) -> str:
        tenant, held_on = holders.get(node_id, ("", ""))
        # Prefer the sighting on the target that the node serves: the others may report it missing.
        ranked = sorted(seen[node_id], key=lambda one: (one[1] != held_on, one[0], bool(one[3]), not one[2]))
        _, target, healthy, missing, _ = ranked[0] if ranked else (False, "", False, None, False)
        if view == "health" and maintenance:
            return "out of service"
        if node_id in moving:
            return "moving"
        if view == "tenant" and not tenant and node_id in booked:
            return "booked"
        if view == "tenant":
            return tenant or ("free" if any(one[4] for one in ranked) and not maintenance else "not offered")
        if view == "platform" or not target:
            return target or "on no target"
        return "missing" if missing else "healthy" if healthy else "unhealthy"

    return {pk: label(pk, maintenance) for pk, _, _, maintenance in nodes}


def draw(view: str, rack: str | None = None, only: str = "") -> Values:
    """`only` names one legend entry to highlight. The rest are faded."""
    queryset = Node.objects.all() if rack is None else Node.objects.filter(rack=rack)
    nodes = list(queryset.values_list("pk", "name", "rack", "maintenance"))
    labels = _labels(view, nodes)
    sizes = Counter(labels.values())
    painted = colours(Counter({name: size for name, size in sizes.items() if name not in FIXED})) | FIXED
    fills = {name: painted.get(name, OTHERS_COLOUR) for name in sizes}
    shown = {name: fill if only in ("", name) else FADED for name, fill in fills.items()}
    racks = defaultdict(list)
    for pk, name, in_rack, _ in sorted(nodes, key=lambda node: hostlist.natural_key(node[1])):
        racks[in_rack].append((pk, name, labels[pk]))
    linked = len(nodes) <= MOST_LINKED
    pitch = 26 if len(nodes) <= 300 else 16 if linked else 8
    return {
        "legend": [
            {"name": name, "fill": fills[name], "count": sizes[name]}
            for name in sorted(sizes, key=lambda name: (name in FIXED, -sizes[name], name))
        ],
        "racks": [
            _rack(name, racks[name], shown, pitch, linked)
            for name in sorted(racks, key=lambda name: (not name, hostlist.natural_key(name)))
        ],
        "side": pitch - max(pitch // 8, 1),
        "linked": linked,
        "count": len(nodes),
    }


def _rack(
    name: str, nodes: list[tuple[int, str, str]], fills: dict[str, str], pitch: int, linked: bool
) -> Values:
    across = min(len(nodes), max(4 if linked else 8, ceil(sqrt(len(nodes)))))
    cells, shapes, side = [], defaultdict(list), pitch - 1
    for place, (pk, node, label) in enumerate(nodes):
        x, y = place % across * pitch, place // across * pitch
        if linked:
            cells.append({"pk": pk, "title": f"{node}: {label}", "x": x, "y": y, "fill": fills[label]})
        else:
            shapes[fills[label]].append(f"M{x} {y}h{side}v{side}h-{side}z")
    sizes = Counter(label for _, _, label in nodes)
    return {
        "name": name,
        "summary": ", ".join(f"{size:,} {label}" for label, size in sizes.most_common()),
        "width": across * pitch,
        "height": ceil(len(nodes) / across) * pitch,
        "cells": cells,
        "shapes": {fill: "".join(squares) for fill, squares in shapes.items()},
    }
