"""A plan as plain text, for a terminal or an email. It needs no Django, so a remote `apply` uses it too."""

import json
from collections.abc import Iterator

from approvals.shapes import Plan
from sync.shapes import Reason

SIGNS = {"create": "+", "adopt": "+", "update": "~", "keep": "=", "remove": "-", "delete": "-"}


def plan_lines(plan: Plan) -> Iterator[str]:
    for change in plan["changes"]:
        yield f"{SIGNS[change['action']]} {change['kind']} {change['key']}"
        before, after = change["before"] or {}, change["after"] or {}
        for name in {**before, **after} if after else ():
            if before.get(name) != after.get(name) and name not in ("name", "tenant"):
                yield _line(name, before.get(name), after.get(name))
    if plan["more_changes"]:
        yield f"and {plan['more_changes']:,} more changes"
    for note in plan["notes"]:
        yield note["text"] if note["level"] == "info" else f"{note['level'].upper()}: {note['text']}"
    for effect in plan["effects"]:
        yield f"{effect['target']}: {effect['action']} {effect['type']} {effect['keys']}"
        yield from (_line(line["field"], line["old"], line["new"]) for line in effect["diff"])
    if plan["confirm"]:
        yield f"To approve this, confirm with the name {plan['confirm']}."


def reason_lines(reasons: list[Reason]) -> Iterator[str]:
    for reason in reasons:
        what = " ".join(filter(None, (reason["type"], reason["keys"])))
        yield f"{reason['status']}: {what} on {reason['target']}. {reason['message']}".rstrip()


def _line(name: str, old: object, new: object) -> str:
    shown = [json.dumps(value, ensure_ascii=False) if value is not None else "(none)" for value in (old, new)]
    return f"    {name}: {shown[1] if old is None else ' -> '.join(shown)}"
