"""A record's versions, and the request that would undo another."""

from datetime import datetime
from typing import TypedDict

from approvals import actions, visibility
from approvals.models import Request, Revision
from approvals.shapes import Difference
from core.errors import Conflict, Forbidden
from core.kinds import kinds
from core.models import Record, User
from core.specs import Values
from tenants import access

APPROVED = Revision.objects.filter(request__state=Request.State.APPROVED)


class Version(TypedDict):
    version: int
    request: int
    at: datetime | None
    requester: str
    spec: Values | None
    diff: list[Difference]


def versions(record: Record, user: User, most: int = 100) -> list[Version]:
    """Newest first. Leaves out any earlier, removed record that had the same name."""
    revisions = access.visible(user, APPROVED.filter(kind=record.kind, key=record.key))
    newest_first = revisions.order_by("-request__decided_at", "-pk").values(
        "before", "after", "request", "request__decided_at", "request__requester__username"
    )
    found = []
    for row in newest_first:
        if row["before"] != row["after"]:
            found.append(row)
        if row["before"] is None:
            break
    return [
        {
            "version": len(found) - age,
            "request": row["request"],
            "at": row["request__decided_at"],
            "requester": row["request__requester__username"],
            "spec": row["after"],
            "diff": _differences(row["before"] or {}, row["after"] or {}),
        }
        for age, row in enumerate(found[:most])
    ]


def _differences(old: Values, new: Values) -> list[Difference]:
    changed = (name for name in old | new if old.get(name) != new.get(name))
    return [{"field": name, "old": old.get(name), "new": new.get(name)} for name in changed]


def inverse(request: Request, user: User) -> tuple[list[Values], list[str]]:
    """The specs that undo a request, and messages about what they can't restore."""
    if request.state != Request.State.APPROVED:
        raise Conflict("Only an approved request can be undone.")
    if not visibility.sees_whole(request, user):
        raise Forbidden("This request changed other tenants' records too, so an approver must undo it.")
    specs, losses = [], []
    revisions = [one for one in request.revisions.order_by("pk") if one.before != one.after]
    for name in dict.fromkeys(revision.kind for revision in revisions):
        batch = [revision for revision in revisions if revision.kind == name]
        current = kinds[name].current([revision.key for revision in batch])
        for revision in batch:
            spec, loss = _inverse(revision, current.get(revision.key))
            specs += [{"kind": name, **spec}] if spec else []
            losses += [loss] if loss else []
    dangers = (note for note in visibility.plan_for(request, user)["notes"] if note["level"] == "danger")
    losses += [f"What this has already done stays done: {note['text']}" for note in dangers]
    if not specs:
        raise Conflict(" ".join(["Nothing is left to undo.", *losses]))
    return specs, losses


def _inverse(revision: Revision, now: Values | None) -> tuple[Values | None, str]:
    before, after, what = revision.before, revision.after, f"{revision.kind} {revision.key}"
    if after is None:
        if now is not None:
            return None, f"A new {what} exists, and is left as it is."
        return before, f"The {what} is made anew. What was deleted with it does not come back."
    if now is None:
        return None, f"There is no {what} left to change back."
    identity = {name: after[name] for name in ("tenant", "name") if name in after}
    if before is None:
        return identity | {"remove": True}, ""
    # Revert only the fields that this request changed. Other fields keep their current values.
    changed = [row["field"] for row in _differences(before, after)]
    restored = {name: value for name, value in now.items() if name not in changed}
    restored |= {name: before[name] for name in changed if name in before}
    restored, loss = kinds[revision.kind].invert(revision.key, after, restored)
    if restored == now:
        return None, ""
    if later := ", ".join(name for name in changed if name in now and now[name] != after.get(name)):
        loss = f"A later change to the {what} is lost: {later}. {loss}".strip()
    return restored | {"replace": True}, loss


def undo(request: Request, *, actor: User) -> Request:
    """File the inverse as an ordinary request. Its reason says what can't come back."""
    specs, losses = inverse(request, actor)
    return actions.file(specs, "\n".join([f"Undo {request}.", *losses[:20]]), actor=actor)
