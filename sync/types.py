"""What an app tells the engine: types of target, types of remote object, and what records want."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from core.changes import Change, Draft
from core.kinds import kinds
from core.specs import Spec, Values
from sync.models import Resource, Target

Fields = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def ref(target_id: int, type: str, key: str) -> str:
    return f"{target_id}/{type}/{key}"


@dataclass
class Want:
    """Fields that a record wants on one remote object. A value of None wants the field absent."""

    target_id: int
    type: str
    key: str
    fields: Fields = field(default_factory=dict)
    after: Collection[str] = ()  # refs that must be live first, and are removed only afterwards
    nodes: Collection[int] = ()  # nodes that it ties to the record: their holds and claims follow it
    adopt: bool = False
    found: Fields | None = None  # as the last survey saw it, for the plan of an object not yet observed

    @property
    def ref(self) -> str:
        return ref(self.target_id, self.type, self.key)

    @property
    def remote_id(self) -> dict[str, str]:
        """A field value that stands for this object's id on its target. List `ref` in `after` too."""
        return {"$id": self.ref}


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

    def deadline(self, resource: Resource) -> float:
        return self.patience

    def manifest(self, resource: Resource) -> Values | None:
        """The wanted object as the target's own tools would take it, for export."""
        return None


class TargetType:
    name: str
    spec: type[Spec]  # the fields that a target of this type adds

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

    # Where the system can push changes: yields (type, key) of what changed, or None when it ran quiet.
    # It may end at any time, and is then called again.
    watch: Callable[[Target, Any], Iterator[tuple[str, str] | None]] | None = None


target_types: dict[str, TargetType] = {}
resource_types: dict[str, ResourceType] = {}
renderers: dict[str, list[tuple[Callable[[Any], Iterable[Want]], bool]]] = defaultdict(list)
surveyors: dict[str, list[Callable[[Target, Any], Values | None]]] = defaultdict(list)
# Run under the site lock when resources settle and after each approval: first the follow-ups, which may
# change records, then the conclusions, which only take note.
follow_ups: list[Callable[[], None]] = []
conclusions: list[Callable[[], None]] = []
# Run every second, so each starts with one cheap query for work.
timers: list[Callable[[], None]] = []
# Each gives, by resource id, a reason to keep an edit back.
pauses: list[Callable[[Target, list[Edit]], dict[int, str]]] = []


def target_type(cls: type[TargetType]) -> type[TargetType]:
    target_types[cls.name] = cls()
    kinds["target"].extend(cls.spec, cls.name)
    return cls


def resource_type(cls: type[ResourceType]) -> type[ResourceType]:
    resource_types[cls.name] = cls()
    return cls


def renderer(kind: str, *, when_removed: bool = False) -> Callable[[Function], Function]:
    """Register what records of a kind want. It reads the database only, and changes nothing."""

    def register(function: Function) -> Function:
        renderers[kind].append((function, when_removed))
        return function

    return register


def surveyor(type: str) -> Callable[[Function], Function]:
    """Register a part of discovery: `(target, client)`, returning facts by name for `Target.fact`."""

    def register(function: Function) -> Function:
        surveyors[type].append(function)
        return function

    return register
