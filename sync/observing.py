"""Takes one observation into its resource, and says what write it calls for."""

from typing import Any

from sync import compare, outcomes
from sync.drivers.errors import Cause, TargetError
from sync.ledger import Ledger
from sync.models import Resource, Status
from sync.types import Edit, Observed, ResourceType, Session


def take_in(
    type: ResourceType, session: Session, ledger: Ledger, resource: Resource, seen: Observed | None
) -> Edit | None:
    if seen and seen.unreadable:
        outcomes.failed(resource, seen.unreadable)
        return None
    was_there, resource.observed = resource.observed is not None, None
    try:
        edit = compare.next_edit(type, session, resource, seen)
    except compare.Gone:
        if seen is None and was_there and not resource.sending:  # one empty listing proves nothing
            outcomes.waiting(resource, "Making sure that it is gone.")
        else:
            ledger.arrived(resource)
            ledger.gone.add(resource.pk)
        return None
    except compare.Absent:
        outcomes.waiting(resource, f"{session.target.name} has no {resource}.")
        return None
    except compare.Foreign:
        whose = "belongs to another installation" if seen and seen.owner else "is not ours"
        outcomes.failed(resource, f"The {resource} already exists and {whose}. An admin can adopt it.")
        return None
    if seen is None:
        return edit
    wanted = compare.resolved(resource, session)
    resource.observed = {name: seen.fields.get(name) for name in (*wanted, *(edit.changes if edit else ()))}
    if not type.whole and seen.remote_id != resource.remote_id:  # made anew, as a Node is: that is no fight
        resource.drift = None
    resource.facts, resource.remote_id = seen.facts, seen.remote_id
    if seen.terminating:
        if resource.wanted is None:
            ledger.arrived(resource)
        outcomes.waiting(resource, seen.waiting or f"{session.target.name} is deleting the {resource}.")
        return None
    if edit is None:
        ledger.arrived(resource)
        before = claimed(type, resource, wanted, seen)
        resource.before, resource.written = {name: before[name] for name in wanted}, wanted
        if resource.drift and not resource.drift["repaired"]:
            resource.drift = resource.drift | {"repaired": True}
        if seen.drifted and resource.status != Status.DRIFTED:
            ledger.note("resource.drifted", resource, f"differed: {seen.failure}")
        outcomes.held(resource, seen)
    return edit


def claimed(
    type: ResourceType, resource: Resource, wanted: dict[str, Any], seen: Observed | None
) -> dict[str, Any]:
    """What to put back when we let go, now with the fields that are about to become ours."""
    found = {} if type.whole or seen is None else seen.fields
    return {name: found.get(name) for name in wanted} | (resource.before or {})


def doubt_listing(type: ResourceType, session: Session, missing: list[Resource]) -> None:
    """Before believing that objects have vanished, ask for some of them by name."""
    vanished = [r for r in missing if r.observed is not None or r.sending or r.written is not None]
    for resource in vanished[:1] + vanished[1:][-1:]:
        if resource.key in type.read(session, [resource]):
            raise TargetError(Cause.GARBLED, f"{session.target.name} gave a list that leaves objects out.")
