"""The objects passed to a kind when a request is planned or approved."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Literal, TypeVar, cast

from core.errors import Invalid
from core.fields import Given
from core.models import User
from core.specs import Values

if TYPE_CHECKING:
    from tenants.models import Tenant

Stored = TypeVar("Stored")
Level = Literal["info", "warning", "danger"]


@dataclass
class Size:
    """The size of a change, which approval rules compare with their limits."""

    nodes: int = 0
    gpus: int = 0
    days: float = 0


@dataclass
class Change(Generic[Stored]):
    """One spec of a request. `after` is None for a removal, and `before` for a new record."""

    position: int
    kind: str
    key: str
    given: Values
    remove: bool = False
    replace: bool = False
    tenant_name: str = ""
    tenant: "Tenant | None" = None
    before: Values | None = None
    after: Values | None = None
    record: Stored = field(default=cast(Stored, None))  # the stored object, set by the kind
    size: Size = field(default_factory=Size)
    needs_person: str = ""  # why it can't be approved automatically
    needs_admin: str = ""  # why only an admin may approve it

    @property
    def action(self) -> Literal["create", "update", "keep", "remove"]:
        if self.remove:
            return "remove"
        return "create" if self.before is None else "keep" if self.before == self.after else "update"

    def alters(self, name: str) -> bool:
        return ((self.before or {}).get(name) or None) != ((self.after or {}).get(name) or None)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Attach any `Invalid` raised inside to this change's place in the request."""
        try:
            yield
        except Invalid as error:
            raise Invalid({"changes": {self.position: by_field(error)}}) from error


def by_field(error: Invalid) -> Given:
    return error.detail if isinstance(error.detail, dict) else {"non_field_errors": error.detail}


@dataclass(frozen=True)
class Note:
    """A sentence of the plan.

    Warnings and dangers are part of the plan's digest, so their text must not depend on volatile
    state. A danger makes the approver type a name. Members of `change`'s tenant see `text`;
    `staff_text` is for approvers alone, who see it instead.
    """

    level: Level
    text: str
    staff_text: str
    tenant: str
    name: str = field(compare=False)  # what the approver types to confirm a danger


@dataclass
class Draft:
    """A plan that is being built."""

    requester: User
    changes: list[Change] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    decisive: list[object] = field(default_factory=list)
    touched: set[int] = field(default_factory=set)

    def say(self, change: Change, text: str, *, staff_text: str = "") -> None:
        self._note("info", change, text, staff_text)

    def warn(self, change: Change, text: str, *, staff_text: str = "") -> None:
        self._note("warning", change, text, staff_text)

    def danger(self, change: Change, text: str, *, staff_text: str = "") -> None:
        self._note("danger", change, text, staff_text)

    def require_person(self, change: Change, reason: str) -> None:
        """Prevent a rule from approving the request automatically."""
        change.needs_person = change.needs_person or reason

    def require_admin(self, change: Change, reason: str) -> None:
        """Allow only an admin to approve the request."""
        change.needs_admin = reason

    def decide(self, value: object) -> None:
        """Make a JSON value part of the digest: if it differs at approval, the plan is shown again."""
        self.decisive.append(value)

    def touch(self, record_ids: Iterable[int]) -> None:
        """Render these records again too. Changed records and those that use them are included already."""
        self.touched.update(record_ids)

    def _note(self, level: Level, change: Change, text: str, staff_text: str) -> None:
        asked = self.changes[change.position]  # an implied change has the position of its cause
        self.notes.append(
            Note(level, text, staff_text or text, change.tenant_name, asked.key.rpartition("/")[2])
        )
