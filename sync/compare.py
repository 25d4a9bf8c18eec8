"""What to do about one resource, given what its target shows. No database, no network."""

from core.wants import Fields
from sync.models import Resource
from sync.types import Edit, Observed, ResourceType, Session, Sort


class Gone(Exception):
    """Nothing of ours is left on the target."""


class Absent(Exception):
    """The object does not exist, and Tenantry does not create objects of its type."""


class Foreign(Exception):
    """An object with this key exists, but this installation does not own it."""


def resolved(resource: Resource, session: Session) -> Fields:
    """The wanted fields, with each `$id` placeholder replaced by that dependency's remote id."""
    fields = resource.wanted or {}
    if not resource.after:
        return dict(fields)
    return {name: _resolved(value, session) for name, value in fields.items()}


def _resolved(value: object, session: Session) -> object:
    return session.remote_ids.get(value["$id"], "") if isinstance(value, dict) and "$id" in value else value


def goal(type: ResourceType, resource: Resource, wanted: Fields, found: Fields) -> Fields:
    """All fields to set: wanted ones, released ones to restore, and unwanted members of sets that we own."""
    written = resource.written or {}
    given_back = {
        name: old
        for name, old in (resource.before or {}).items()
        # On a shared object, a value that someone else has set since is theirs now.
        if name not in wanted
        and (type.sort.is_whole or resource.sending or type.same(name, written.get(name), found.get(name)))
    }
    others = (name for name in found if name not in wanted) if type.exact else ()
    strays = dict.fromkeys(name for name in others if name.startswith(type.exact))
    return {**strays, **given_back, **wanted}


def next_edit(type: ResourceType, session: Session, resource: Resource, seen: Observed | None) -> Edit | None:
    """The write that the resource needs, or None if our fields already match."""
    if not type.sort.is_written:
        if seen is None:
            raise Absent
        return None
    if resource.wanted is None:
        return _removal(type, session, resource, seen)
    wanted = resolved(resource, session)
    mark = session.installation if type.sort.is_marked else None
    if seen is None:
        if not (type.sort.is_whole or type.sort is Sort.SHARED_OR_MADE):
            raise Absent
        changes = {name: value for name, value in wanted.items() if value is not None}
        return Edit("create", resource, changes, wanted, None, mark)
    if (
        mark
        and not _ours(type, session, resource, seen)
        and not (resource.adopt and resource.written is None)
    ):
        raise Foreign
    changes = _differing(type, goal(type, resource, wanted, seen.fields), seen)
    return (
        Edit("update", resource, changes, wanted, seen, mark)
        if changes or (mark and seen.owner != mark)
        else None
    )


def _removal(type: ResourceType, session: Session, resource: Resource, seen: Observed | None) -> Edit:
    if seen is None or not _ours(type, session, resource, seen):
        raise Gone
    if type.sort.is_whole and not resource.abandon:
        return Edit("delete", resource, {}, {}, seen, None)
    changes = {} if resource.abandon else _differing(type, goal(type, resource, {}, seen.fields), seen)
    if not changes and seen.owner != session.installation:
        raise Gone
    return Edit("update", resource, changes, {}, seen, None)


def _ours(type: ResourceType, session: Session, resource: Resource, seen: Observed) -> bool:
    if seen.owner:
        return seen.owner == session.installation
    # No mark: any shared object may be used. A whole one is ours only if we wrote it and its id matches.
    return not type.sort.is_whole or bool(
        resource.written is not None and seen.remote_id == resource.remote_id != ""
    )


def _differing(type: ResourceType, goal: Fields, seen: Observed) -> Fields:
    return {name: value for name, value in goal.items() if not type.same(name, value, seen.fields.get(name))}


def drift(edit: Edit) -> Fields | None:
    """What others changed since our fields last matched: {field: [ours, found]}, or {} if it was deleted."""
    written = edit.resource.written
    if written is None or edit.resource.sending or edit.resource.wanted is None:
        return None
    if edit.seen is None:
        return {}
    found = edit.seen.fields
    return {
        name: [new, found.get(name)] for name, new in edit.changes.items() if written.get(name) == new
    } or None
