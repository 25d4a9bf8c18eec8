"""The shape of a plan, as it is stored and as it is shown. It needs no Django."""

from typing import Any, Literal, NotRequired, TypedDict


class PlannedChange(TypedDict):
    """What happens to one record."""

    kind: str
    key: str
    tenant: str
    action: Literal["create", "update", "keep", "remove"]
    before: dict[str, Any] | None
    after: dict[str, Any] | None


class Difference(TypedDict):
    field: str
    old: Any
    new: Any


class Effect(TypedDict):
    """What is written to some objects of one type on a target."""

    target: str
    type: str
    action: str
    tenant: str
    count: int
    keys: str
    diff: list[Difference]


class Demand(TypedDict):
    """A number of approvals, from any approver unless it names groups or people."""

    approvals: int
    groups: NotRequired[list[str]]
    people: NotRequired[list[str]]


class Policy(TypedDict):
    """The approvals that a request needs."""

    rule: str
    approvals: int
    demands: list[Demand]
    overruled: str  # why a person must approve, although a rule allows automatic approval
    admin_only: str  # why the approver must be an admin


class Note(TypedDict):
    level: Literal["info", "warning", "danger"]
    text: str


class StoredNote(Note):
    staff_text: str
    tenant: str
    name: str


class _Common(TypedDict):
    digest: str
    confirm: str  # the name to type, if the plan is dangerous
    changes: list[PlannedChange]
    more_changes: int  # how many are left out of `changes`
    effects: list[Effect]
    policy: Policy
    editors: list[str]
    changed_since: list[str]  # the records that others have changed since it was filed
    problem: NotRequired[str]  # why it is no longer possible


class StoredPlan(_Common):
    notes: list[StoredNote]


class Plan(_Common):
    """A plan, limited to what the viewer may see."""

    notes: list[Note]
    outdated: NotRequired[bool]
