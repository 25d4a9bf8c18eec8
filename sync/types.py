"""The interfaces that platform apps implement: target types and resource types."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Generic, Literal, TypeVar

from core.changes import Change, Draft
from core.fields import Given
from core.registry import Registry
from core.specs import Spec, Values
from core.wants import Fields, Want
from sync.models import Resource, Target

Client = TypeVar("Client")


@dataclass
class Observed:
    """An object as its target shows it."""

    fields: Fields = field(default_factory=dict)  # may hold others' fields too: only ours are stored
    owner: str | None = None  # the installation id in its ownership mark
    remote_id: str = ""
    waiting: str = ""  # why it is not usable yet, although our fields match
    failure: str = ""  # why it won't become usable, and what to do
    drifted: bool = False  # the failure is caused by drift
    unreadable: str = ""  # why this one object could not be read, and what to do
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
class Session(Generic[Client]):
    """What a resource type works with during a pass."""

    target: Target
    client: Client
    installation: str
    remote_ids: dict[str, str] = field(default_factory=dict)  # by ref, for the resources' dependencies


class Sort(Enum):
    """How much of a remote object is ours, which decides what the engine does with it."""

    OWNED = auto()  # we make it, mark it and delete it
    KEPT = auto()  # the same, but it holds a tenant's data, so it is left as it is when no record wants it
    JOINT = auto()  # as OWNED, but it holds nobody's data, so several tenants may want it at once
    SHARED = auto()  # someone else's object: we mark it, own single fields, and give them back in the end
    SHARED_OR_MADE = auto()  # the same, but we make it when it is absent
    UNMARKED = auto()  # as SHARED, but it has no place for our mark
    ACTION = auto()  # a write starts something, such as an eviction, which is never undone
    PROOF = auto()  # a read-only check: the wanted fields are its parameters
    LOCAL = auto()  # a proof that needs no connection

    @property
    def is_whole(self) -> bool:
        """Whether the whole object is ours, and not only some fields."""
        return self in (Sort.OWNED, Sort.KEPT, Sort.JOINT)

    @property
    def is_marked(self) -> bool:
        return self.is_whole or self in (Sort.SHARED, Sort.SHARED_OR_MADE)

    @property
    def is_written(self) -> bool:
        return self not in (Sort.PROOF, Sort.LOCAL)

    @property
    def is_kept(self) -> bool:
        """Whether it stays as it is when no record wants it any more."""
        return self in (Sort.KEPT, Sort.ACTION)


class ResourceType(Generic[Client]):
    """How to read and write one sort of remote object. Retries, ordering and status are the engine's."""

    name: str
    sort = Sort.OWNED
    exact: tuple[str, ...] = ()  # field prefixes, such as "member:", under which unwanted fields are removed
    timeout_seconds = 600.0  # a resource that waits longer than this fails
    parallel = 8
    batch = 250

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        """Read objects in bulk, by key, with no side effects. Omit only absent ones; if unsure, raise."""
        raise NotImplementedError

    def write(self, session: Session[Client], edit: Edit) -> Observed | None:
        """Runs in a thread; don't use the database. Return the updated object, or None to have it re-read."""
        raise NotImplementedError

    def write_all(self, session: Session[Client], edits: list[Edit]) -> list[Observed | Exception | None]:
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

    def same(self, name: str, wanted: Given, found: Given) -> bool:
        return bool(wanted == found)

    def combine(self, name: str, values: list[Given]) -> Given:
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
        return self.timeout_seconds

    def manifest(self, resource: Resource) -> Values | None:
        """The wanted object as the target's own tools would take it, for export."""
        return None


class TargetType(Generic[Client]):
    name: str
    spec: type[Spec]  # a subclass of TargetSpec
    can_watch = False  # whether the system can push changes to us

    def connect(self, target: Target) -> Client:
        """A thread-safe client, kept until the spec or a credentials file changes. Import drivers here."""
        raise NotImplementedError

    def check(self, target: Target, client: Client) -> None:
        """Raise a TargetError that names what is wrong."""
        raise NotImplementedError

    def identity(self, client: Client) -> str:
        """An id that tells this system from another at the same address, or "" if it has none."""
        return ""

    def recognises(self, client: Client, known: str) -> bool:
        """Whether this is still the system that had the identity `known`."""
        return self.identity(client) in ("", known)

    def review(self, change: Change[Target], draft: Draft) -> None:
        """Check and describe a new or changed target."""

    def survey(self, target: Target, client: Client) -> Iterable[Values]:
        """Learn what plans need. Each map of facts that it yields is stored at once, for `Target.fact`."""
        return ()

    def render(self, target: Target) -> Iterable[Want]:
        """What the target's own record wants, such as a policy for the whole system."""
        return ()

    def adoptable(self, target: Target) -> dict[str, list[Values]]:
        """What the last survey found that could be adopted: a title for each thing, and the specs for it."""
        return {}

    def watch(self, target: Target, client: Client) -> Iterator[tuple[str, str] | None]:
        """With `can_watch`: yields the type and key of what changed, or None after a quiet spell.

        It may end at any time, and is then called again.
        """
        raise NotImplementedError


target_types = Registry[TargetType]()
resource_types = Registry[ResourceType]()
