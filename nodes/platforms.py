"""The interface that a platform with nodes implements for the inventory and pools."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import QuerySet

from core.changes import Change, Draft
from core.specs import Values
from core.wants import Want
from nodes.models import Claim, Pool, Sighting
from nodes.specs import PlatformSpec, PoolSpec
from sync.models import Target
from sync.types import Client, TargetType, target_types


@dataclass
class Seen:
    """One node as discovery finds it. Hardware that the target does not know is left empty."""

    name: str
    role: str = ""
    state: str = ""
    healthy: bool = True
    reserved: str = ""  # why it can't be offered, e.g. control plane, or an unmanaged exclusive group
    uuid: str = ""
    serial: str = ""
    rack: str = ""
    cpus: int = 0
    cpu_model: str = ""
    memory_gib: int = 0
    gpus: int = 0
    gpu_model: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    # Leave out values that change constantly, such as heartbeats: any change re-renders the target's records.
    facts: Values = field(default_factory=dict)


@dataclass(frozen=True)
class Member:
    """A node of a pool, by the name that the pool's target has for it."""

    claim_id: int
    node_id: int
    state: str
    name: str
    role: str
    # Set on a releasing node whose lease has ended, or that another pool is waiting for.
    drain: bool = False
    evict: bool = False  # an admin has approved ending the work on it


@dataclass(frozen=True)
class Parked:
    """A node that a target still lists, although it serves another platform or is on its way there."""

    node_id: int
    name: str
    in_pool: bool  # a pool on this target is still giving it back
    leaving: bool  # not re-provisioned yet, so work may still run on it


class Members:
    """A pool's claims that have not ended."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool

    @cached_property
    def all(self) -> list[Member]:
        claims = self.pool.claims.exclude(state=Claim.State.ENDED).filter(
            node__sightings__target=self.pool.target_id
        )
        columns = ("pk", "node", "state", "node__sightings__name", "node__sightings__role", "drain", "evict")
        return [Member(*row) for row in claims.order_by("node__sightings__name").values_list(*columns)]

    @cached_property
    def held(self) -> list[Member]:
        return [member for member in self.all if member.state == Claim.State.HELD]

    @cached_property
    def releasing(self) -> list[Member]:
        return [member for member in self.all if member.state == Claim.State.RELEASING]

    @cached_property
    def booked(self) -> list[Member]:
        return [member for member in self.all if member.state == Claim.State.BOOKED]

    @cached_property
    def wanted(self) -> dict[str, int]:
        """By name, the ids of the nodes that it has or has booked."""
        return {member.name: member.node_id for member in self.all if member.state in Claim.WANTED}


@dataclass
class Resize:
    """What a change does to a pool's nodes."""

    added: list[Sighting] = field(default_factory=list)
    dropped: list[Sighting] = field(default_factory=list)
    kept: list[Sighting] = field(default_factory=list)


class Platform(TargetType[Client]):
    """A type of target that has nodes, and so pools."""

    spec: type[PlatformSpec] = PlatformSpec
    pool_spec: type[PoolSpec] = PoolSpec
    parks_until_assigned = False  # keep a returning node parked until its new pool's wants are live
    running_states: tuple[str, ...] = ()  # set this if a healthy node can be off or run something else

    def discover(self, target: Target, client: Client) -> tuple[list[Seen], Values]:
        """Every node, and facts by name for `Target.fact`. When unsure of the list, raise."""
        raise NotImplementedError

    def normalise(self, name: str) -> str:
        """A node's name as the target spells it. Raise ValueError for one that it can't have."""
        return name

    def runs(self, state: str) -> bool:
        """Whether a healthy node in this state is booted into this platform."""
        return not self.running_states or state in self.running_states

    def demands(self, pool: Pool) -> list[tuple[str, int, QuerySet[Sighting]]]:
        """For a pool sized by count: each count's spec field, its value, and the nodes to choose from."""
        return [("count", PoolSpec.of(pool).count or 0, pool.target.sightings.all())]

    def follows(self, pool: Pool) -> QuerySet[Sighting] | None:
        """The pool's nodes if the target chooses them, else None. Each survey updates claims to match."""
        return None

    def review_pool(self, change: Change[Pool], resize: Resize, draft: Draft) -> None:
        """Reject an invalid change, and add notes on what it disrupts. Also called for a removal."""

    def render_pool(self, pool: Pool, members: Members) -> Iterable[Want]:
        """The pool's wants once it has started. Also called with no nodes left, and while it is `removed`.

        A releasing claim ends once no want lists its node and the target has shown so. With `Member.drain`,
        go on listing it, closed to new work, until it is seen idle. End its work only with `Member.evict`.
        """
        raise NotImplementedError

    def busy(self, pool: Pool) -> set[str]:
        """The names of the pool's nodes on which work was last seen. Asks the database only."""
        return set()

    def park(self, target: Target, nodes: list[Parked]) -> Iterable[Want]:
        """Keep everyone's work off nodes that serve another platform. These are wants of the target.

        Each want lists its nodes. A node is re-provisioned only once all wants that list it are live, so
        one of them should wait while work still runs on the node.
        """
        return ()

    def found(self, pool: Pool) -> set[str] | None:
        """The node names that the target showed at the pool's last drift, or None if unknown."""
        return None

    def hypervisors(self, uuids: Collection[str]) -> dict[str, str]:
        """The host of each virtual machine that it knows, by system UUID. Asks the database only."""
        return {}


def platforms() -> dict[str, Platform]:
    """The types of target that have nodes."""
    return {name: type for name, type in target_types.items() if isinstance(type, Platform)}


def platform(type: str) -> Platform:
    found = target_types[type]
    assert isinstance(found, Platform)
    return found
