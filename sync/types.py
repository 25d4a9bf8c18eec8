"""What an app tells the engine: types of target, and types of remote object."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal

from core.changes import Change, Draft
from core.registry import Registry
from core.specs import Spec, Values
from core.wants import Fields, Want
from sync.models import Resource, Target


@dataclass
class Observed:
    """An object as its target shows it."""

    fields: Fields = field(default_factory=dict)  # may hold others' fields too: only ours are stored
    owner: str | None = None  # the installation whose mark it bears
    remote_id: str = ""
    waiting: str = ""  # why it is not usable yet, although our fields hold
    failure: str = ""  # why it won't be, and what to do
    drifted: bool = False  # the failure is that someone has changed what once held
    unreadable: str = ""  # why nothing is known of this one object, and what to do
    terminating: bool = False  # the target is deleting it
    facts: Values | None = None  # stored, for pages and renderers; a change renders its records again
    raw: Any = None  # never stored: whatever `write` needs, such as a version


@dataclass
class Edit:
    """One write. With `update`, a `mark` of None takes our mark off."""

    action: Literal["create", "update", "delete"]
    resource: Resource
    changes: Fields  # only what differs; None removes a field
    wanted: Fields
    seen: Observed | None
    mark: str | None

    @property
    def key(self) -> str:
        return self.resource.key


@dataclass
class Session:
    """What a resource type works with during a pass."""

    target: Target
    client: Any
    installation: str
    remote_ids: dict[str, str] = field(default_factory=dict)  # of all that the resources at hand are `after`


class ResourceType:
    """How to read and write one sort of remote object. Retries, ordering and status are the engine's."""

    name: str
    whole = True  # we make, mark and delete the object; otherwise we own single fields and restore them
    common = False  # of a whole object: it holds nobody's data, so several owners may want it at once
    marked = True  # of a shared object: whether it carries our mark
    creates = False  # of a shared object: whether we make it when it is absent
    keep = False  # when no record wants it any more, leave it exactly as it is
    proof = False  # only read, for its verdict: the wanted fields are its parameters
    local = False  # a proof that needs no connection
    exact: tuple[str, ...] = ()  # prefixes of fields that must be ours alone, such as "member:"
    patience = 600.0  # seconds after which waiting is failure
    parallel = 8
    batch = 250

    @property
    def written(self) -> bool:
        return not (self.proof or self.local)

    def read(self, session: Session, resources: list[Resource]) -> dict[str, Observed]:
        """By key, in bulk, changing nothing. A key left out does not exist. When unsure, raise."""
        raise NotImplementedError

    def write(self, session: Session, edit: Edit) -> Observed | None:
        """In a thread, with no database. Return the server's new view, or None to be read again."""
        raise NotImplementedError

    def write_all(self, session: Session, edits: list[Edit]) -> list[Observed | Exception | None]:
        def attempt(edit: Edit) -> Observed | Exception | None:
            if stop:
                return stop[0]
            try:
                return self.write(session, edit)
            except Exception as error:
                if getattr(error, "target_wide", False):
                    stop.append(error)
                return error

        stop: list[Exception] = []
        with ThreadPoolExecutor(self.parallel) as threads:
            return list(threads.map(attempt, edits))

    def same(self, name: str, wanted: Any, found: Any) -> bool:
        return bool(wanted == found)

    def combine(self, name: str, values: list[Any]) -> Any:
        """The value of a field that several records want. Raise ValueError when they can't share it."""
        if any(value != values[0] for value in values):
            raise ValueError(name)
        return values[0]

    def disruptive(self, edit: Edit) -> bool:
        """Whether the write disturbs running work, and so waits for a change window."""
        return False

    def pause_reason(self, edit: Edit) -> str:
        """Why this write must wait for a person, if it must."""
        return ""

    def deadline(self, resource: Resource) -> float:
        return self.patience

    def manifest(self, resource: Resource) -> Values | None:
        """The wanted object as the target's own tools would take it, for export."""
        return None


class TargetType:
    name: str
    spec: type[Spec]  # a subclass of TargetSpec

    def connect(self, target: Target) -> Any:
        """A thread-safe client, kept until the spec or a credentials file changes. Import drivers here."""
        raise NotImplementedError

    def check(self, target: Target, client: Any) -> None:
        """Raise a TargetError that names what is wrong."""
        raise NotImplementedError

    def identity(self, client: Any) -> str:
        """What tells this system from another at the same address, where anything does."""
        return ""

    def recognises(self, client: Any, known: str) -> bool:
        """Whether this is still the system that had the identity `known`."""
        return self.identity(client) in ("", known)

    def review(self, change: Change, draft: Draft) -> None:
        """Check and describe a new or changed target."""

    def survey(self, target: Target, client: Any) -> Iterable[Values]:
        """Learn what plans need. Each map of facts that it yields is stored at once, for `Target.fact`."""
        return ()

    def render(self, target: Target) -> Iterable[Want]:
        """What the target's own record wants, such as a policy for the whole system."""
        return ()

    def adoptable(self, target: Target) -> dict[str, list[Values]]:
        """What the last survey found that could be adopted: a title for each thing, and the specs for it."""
        return {}

    # Where the system can push changes: yields (type, key) of what changed, or None when it ran quiet.
    # It may end at any time, and is then called again.
    watch: Callable[[Target, Any], Iterator[tuple[str, str] | None]] | None = None


target_types = Registry[TargetType]()
resource_types = Registry[ResourceType]()
