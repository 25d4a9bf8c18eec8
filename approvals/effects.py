"""The part of a plan that says what would be written to each target."""

from collections import defaultdict

import orjson

from approvals.shapes import Difference, Effect
from core.specs import Values
from core.text import brief, counted
from sync.models import Target
from sync.rendering import RenderDiff, ShareChange
from sync.types import resource_types

MOST_FIELDS_SHOWN = 60


def effects(rendered: RenderDiff) -> list[Effect]:
    """The writes, split by tenant. Identical writes to different objects are grouped."""
    parts = defaultdict(list)
    for shift in rendered.share_changes:
        type = resource_types[shift.resource.type]
        if type.sort.is_written or (type.name == "step" and not shift.old_share):
            parts[shift.resource.ref, shift.record.tenant.name if shift.record.tenant else ""].append(shift)
    targets, groups = dict(Target.objects.values_list("pk", "name")), defaultdict(list)
    for (ref, tenant), shifts in parts.items():
        resource, want = shifts[0].resource, rendered.wants.get(ref)
        action, diff = _effect(shifts, resource.observed or (want and want.found) or {})
        if diff or action != "update":
            key = (resource.wanted or {})["title"] if resource.type == "step" else resource.key
            groups[targets[resource.target_id], resource.type, action, tenant, orjson.dumps(diff)].append(key)
    return [
        {
            "target": target,
            "type": type,
            "action": action,
            "tenant": tenant,
            "count": len(keys),
            "keys": "; ".join(keys) if type == "step" else brief(keys, 2000),
            "diff": orjson.loads(diff),
        }
        for (target, type, action, tenant, diff), keys in groups.items()
    ]


def _effect(shifts: list[ShareChange], observed: Values) -> tuple[str, list[Difference]]:
    """The action and field differences for one resource, compared with its last observed state."""
    resource, is_new = shifts[0].resource, shifts[0].old is None
    type = resource_types[resource.type]
    if resource.wanted is None and (type.sort.is_kept or type.sort.is_whole):
        return "keep" if type.sort.is_kept else "delete", []
    if resource.type == "step":
        return "create", []
    found, goal = (shifts[0].old or {}) | observed, (resource.before or {}) | (resource.wanted or {})
    names = []
    for shift in shifts:
        old, new = (share["fields"] if share else {} for share in (shift.old_share, shift.new_share))
        names += [name for name in old | new if old.get(name) != new.get(name)]
    if is_new:  # adopting an object also removes set members that no record wants
        names += [name for name in observed if name.startswith(type.exact)]
    moves = {n: (found.get(n), goal.get(n)) for n in names if not type.same(n, goal.get(n), found.get(n))}
    if is_new and resource.adopt:
        action = "adopt"
    elif is_new and type.sort.is_whole:
        action = "create"
    else:
        action = "update"
    return action, _folded(moves, type.exact)


def _folded(moves: dict[str, tuple[object, object]], sets: tuple[str, ...]) -> list[Difference]:
    """One line for all the members that join or leave a set."""
    lines: list[Difference] = []
    for prefix in sets:
        members = {name.removeprefix(prefix): move for name, move in moves.items() if name.startswith(prefix)}
        if members and all(move in ((None, True), (True, None)) for move in members.values()):
            left, joined = ([name for name, move in members.items() if move[side]] for side in (0, 1))
            lines.append(
                {
                    "field": prefix.rstrip(":"),
                    "old": brief(left, 2000) or None,
                    "new": brief(joined, 2000) or None,
                }
            )
            moves = {name: move for name, move in moves.items() if not name.startswith(prefix)}
    lines += [{"field": name, "old": old, "new": _shown(new)} for name, (old, new) in moves.items()]
    if hidden := len(lines[MOST_FIELDS_SHOWN:]):
        return [
            *lines[:MOST_FIELDS_SHOWN],
            {"field": f"and {counted(hidden, 'more field')}", "old": None, "new": None},
        ]
    return lines


def _shown(value: object) -> object:
    if isinstance(value, dict) and "$id" in value:
        return "(id of the {} {})".format(*value["$id"].split("/", 2)[1:])
    return value
