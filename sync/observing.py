"""Updates a resource from one observation, and returns the write that it needs, if any."""

from core.wants import Fields
from sync import compare, outcomes
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource, Status
from sync.status_writer import StatusWriter
from sync.types import Edit, Observed, ResourceType, Session


def take_in(
    type: ResourceType, session: Session, writer: StatusWriter, resource: Resource, seen: Observed | None
) -> Edit | None:
    if seen and seen.unreadable:
        outcomes.failed(resource, seen.unreadable)
        return None
    was_there, resource.observed = resource.observed is not None, None
    try:
        edit = compare.next_edit(type, session, resource, seen)
    except compare.Gone:
        _gone(writer, resource, only_just=seen is None and was_there)
    except compare.Absent:
        outcomes.waiting(resource, f"{session.target.name} has no {resource}.")
    except compare.Foreign:
        whose = "belongs to another installation" if seen and seen.owner else "is not ours"
        outcomes.failed(resource, f"The {resource} already exists and {whose}. An admin can adopt it.")
    else:
        return _present(type, session, writer, resource, seen, edit) if seen else edit
    return None


def _gone(writer: StatusWriter, resource: Resource, *, only_just: bool) -> None:
    if only_just and not resource.sending:  # one empty listing proves nothing
        outcomes.waiting(resource, "Making sure that it is gone.")
    else:
        writer.arrived(resource)
        writer.gone.add(resource.pk)


def _present(
    type: ResourceType,
    session: Session,
    writer: StatusWriter,
    resource: Resource,
    seen: Observed,
    edit: Edit | None,
) -> Edit | None:
    wanted = compare.resolved(resource, session)
    resource.observed = {name: seen.fields.get(name) for name in (*wanted, *(edit.changes if edit else ()))}
    # The object was recreated, as Nodes are, so reset its count of repeated drift.
    if not type.sort.is_whole and seen.remote_id != resource.remote_id:
        resource.drift = None
    resource.facts, resource.remote_id = seen.facts, seen.remote_id
    if seen.terminating:
        if resource.wanted is None:
            writer.arrived(resource)
        outcomes.waiting(resource, seen.waiting or f"{session.target.name} is deleting the {resource}.")
        return None
    if edit is None:
        _as_wanted(type, writer, resource, seen, wanted)
    return edit


def _as_wanted(
    type: ResourceType, writer: StatusWriter, resource: Resource, seen: Observed, wanted: Fields
) -> None:
    writer.arrived(resource)
    before = claimed(type, resource, wanted, seen)
    resource.before, resource.written = {name: before[name] for name in wanted}, wanted
    if resource.drift and not resource.drift["repaired"]:
        resource.drift = resource.drift | {"repaired": True}
    if seen.drifted and resource.status != Status.DRIFTED:
        writer.note("resource.drifted", resource, f"differed: {seen.failure}")
    outcomes.as_wanted(resource, seen)


def claimed(type: ResourceType, resource: Resource, wanted: Fields, seen: Observed | None) -> Fields:
    """The values to restore when we release the object, including the fields we are about to take over."""
    found = {} if type.sort.is_whole or seen is None else seen.fields
    return {name: found.get(name) for name in wanted} | (resource.before or {})


def doubt_listing(type: ResourceType, session: Session, missing: list[Resource]) -> None:
    """If a listing omits known objects, read the first and last by key to check that they are really gone."""
    vanished = [r for r in missing if r.observed is not None or r.sending or r.written is not None]
    for resource in vanished[:1] + vanished[1:][-1:]:
        if resource.key in type.read(session, [resource]):
            raise TargetError(Cause.GARBLED, f"{session.target.name} gave a list that leaves objects out.")
