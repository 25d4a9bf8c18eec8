"""A plan, for people to read."""

from collections import defaultdict

from django import template

from approvals.shapes import Plan, PlannedChange
from core.forms import labelled
from core.kinds import kinds
from core.pages import Context
from core.specs import Spec, Values
from core.templatetags.ui import phrase
from core.text import brief

register = template.Library()

FEW = 5  # more changes than this, of one action and kind, are collapsed into one line


@register.inclusion_tag("approvals/plan.html")
def plan_cards(plan: Plan, done: bool = False) -> Context:
    """A plan in words, then its changes, then what each target is sent."""
    groups, effects = defaultdict(list), defaultdict(list)
    for change in plan["changes"]:
        groups[change["action"], change["kind"]].append(change)
    for effect in plan["effects"]:
        effects[effect["target"]].append(effect)
    changes = []
    for (action, kind), like in groups.items():
        spec = kinds[kind].spec_for(like[0]["after"] or like[0]["before"] or {})()
        folded = brief(change["key"] for change in like) if len(like) > FEW else ""
        described = [_described(change, spec) for change in like]
        changes.append({"action": action, "kind": phrase(kind), "folded": folded, "changes": described})
    return {"plan": plan, "groups": changes, "effects": dict(effects), "done": done}


@register.filter
def asked_for(plan: Plan) -> list[str]:
    """A line for each of a plan's first changes, with the values that it sets."""
    lines = []
    for change in plan["changes"][:FEW]:
        described = _described(change, kinds[change["kind"]].spec())
        if change["action"] == "create":
            parts = [f"{name}: {_plain(value)}" for name, value in _flat(described["facts"]).items()]
        else:
            rows = described.get("diff", ())
            parts = [f"{row['field']}: {_plain(row['old'])} → {_plain(row['new'])}" for row in rows]
        if parts:
            lines.append(" · ".join([change["key"], *parts] if plan["changes"][1:] else parts))
    return lines


def _plain(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else "none" if value is None else str(value)


def _described(change: PlannedChange, spec: Spec) -> Context:
    """The change with its values as `facts` or, for an update, those that differ as a `diff`."""
    old, new = (
        labelled(spec, side or {}, without=("tenant", "name")) for side in (change["before"], change["after"])
    )
    if change["action"] != "update":
        return {**change, "facts": new or old}
    old, new = _flat(old), _flat(new)
    rows = [{"field": name, "old": old.get(name), "new": new.get(name)} for name in {**old, **new}]
    return {**change, "diff": [row for row in rows if row["old"] != row["new"]]}


def _flat(values: Values, path: str = "") -> Values:
    flat: Values = {}
    for name, value in values.items():
        flat |= _flat(value, f"{path}{name} / ") if isinstance(value, dict) else {path + name: value}
    return flat
