"""HSM groups that we write ourselves, on a system without TAPMS."""

from collections.abc import Iterable
from dataclasses import replace

from core.specs import Values
from core.text import brief
from core.wants import Fields
from platforms.cray.client.hsm import MOST_NEW_MEMBERS, Group, Hsm
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource
from sync.types import Edit, Observed, ResourceType, Session

MEMBER = "member:"
MARK = "tenantry:"  # a tag, followed by the installation's id
# The value that TAPMS uses. HSM enforces exclusivity only between groups with the same value.
EXCLUSIVE = "tapms-exclusive-group-label"
PARKED = "tenantry-parked"  # the group of nodes that serve another platform


def as_fields(xnames: Iterable[str], prefix: str = MEMBER) -> Fields:
    return {prefix + xname: True for xname in xnames}


def xnames_in(fields: Fields | None, prefix: str = MEMBER) -> set[str]:
    return {
        name.removeprefix(prefix)
        for name, value in (fields or {}).items()
        if value and name.startswith(prefix)
    }


def owner_of(group: Group) -> str | None:
    return next((tag.removeprefix(MARK) for tag in group.tags if tag.startswith(MARK)), None)


def fetch(hsm: Hsm, resources: list[Resource]) -> dict[str, Group]:
    """Fetch these groups. Any that the listing omits is fetched by name, in case the listing is wrong."""
    labels = [resource.key for resource in resources]
    listed = hsm.groups(labels) if labels[1:] else {}
    unlisted = hsm.parallel.map(hsm.group, [label for label in labels if label not in listed])
    return listed | {group.label: group for group in unlisted if group}


class HsmGroup(ResourceType[Hsm]):
    name = "hsm-group"
    exact = (MEMBER,)

    def read(self, session: Session[Hsm], resources: list[Resource]) -> dict[str, Observed]:
        return {
            label: Observed(as_fields(group.members), owner_of(group), raw=group)
            for label, group in fetch(session.client, resources).items()
        }

    def write(self, session: Session[Hsm], edit: Edit) -> None:
        hsm, label = session.client, edit.key
        if edit.action == "delete":
            hsm.delete_group(label)
            return
        mark = (MARK + edit.mark,) if edit.mark else ()
        if edit.seen is None:
            create(hsm, Group(label, frozenset(xnames_in(edit.wanted)), EXCLUSIVE, mark))
            return
        if edit.seen.owner != edit.mark:
            hsm.set_tags(label, [*(tag for tag in edit.seen.raw.tags if not tag.startswith(MARK)), *mark])
        joining = xnames_in(edit.changes)
        change_members(hsm, label, joining, {name.removeprefix(MEMBER) for name in edit.changes} - joining)

    def manifest(self, resource: Resource) -> Values:
        members = {"ids": sorted(xnames_in(resource.wanted))}
        return {"label": resource.key, "exclusiveGroup": EXCLUSIVE, "members": members}


def create(hsm: Hsm, group: Group) -> None:
    first = frozenset(sorted(group.members)[:MOST_NEW_MEMBERS])
    try:
        hsm.create_group(replace(group, members=first))
    except TargetError as error:
        if error.cause not in (Cause.CONFLICT, Cause.REFUSED):
            raise
        # One bad member fails the whole call, and HSM does not say which.
        hsm.create_group(replace(group, members=(first := frozenset())))
    change_members(hsm, group.label, set(group.members - first), set())


def change_members(hsm: Hsm, label: str, joining: set[str], leaving: set[str]) -> None:
    """HSM has no bulk call for this. A node that it rejects does not block the others."""

    def move(xname: str) -> Cause | None:
        try:
            (hsm.add_member if xname in joining else hsm.remove_member)(label, xname)
        except TargetError as error:
            if error.cause not in (Cause.CONFLICT, Cause.REFUSED):
                raise
            return error.cause
        return None

    xnames = [*leaving, *joining]
    causes = dict(zip(xnames, hsm.parallel.map(move, xnames), strict=True))
    if unknown := [xname for xname, cause in causes.items() if cause is Cause.REFUSED]:
        raise TargetError(Cause.MISSING, f"HSM no longer knows {brief(unknown)}. Take it out of the pool.")
    if clashing := {xname for xname, cause in causes.items() if cause is Cause.CONFLICT}:
        group = hsm.group(label) or Group(label)
        if held := clashing - group.members:
            raise TargetError(Cause.CONFLICT, f"Another exclusive HSM group holds {brief(held)}.")
