"""A target's nodes as the allocator sees them for one span, read in a fixed number of queries."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from core import hostlist
from core.bulk import Rows, among
from nodes import needs, spans
from nodes.models import HARDWARE, Claim, Pool, Sighting
from nodes.needs import Condition
from nodes.platforms import platform
from nodes.spans import Span
from sync.models import Target

OPEN_FOR_USE = Sighting.objects.filter(offered=True, healthy=True, missing_since=None, parked=False)


class Candidate(NamedTuple):
    pk: int
    node_id: int
    name: str
    state: str
    offered: bool
    healthy: bool
    missing_since: datetime | None
    parked: bool
    maintenance: str
    rack: str
    cpus: int
    cpu_model: str
    memory_gib: int
    gpus: int
    gpu_model: str

    @property
    def up(self) -> bool:
        return self.healthy and not self.missing_since


COLUMNS = [f"node__{name}" if name in (*HARDWARE, "maintenance") else name for name in Candidate._fields]


def candidates(sightings: QuerySet[Sighting]) -> list[Candidate]:
    return list(map(Candidate._make, sightings.values_list(*COLUMNS)))


@dataclass
class Availability:
    target: Target
    span: Span
    now: datetime
    pool_id: int | None = None
    node_ids: list[int] | None = None  # limits queries to these nodes; None means the whole fleet

    @classmethod
    def for_pool(cls, pool: Pool) -> "Availability":
        now = timezone.now()
        return cls(pool.target, spans.ahead(pool, now), now, pool.pk)

    def of(self, nodes: Iterable[Candidate]) -> "Availability":
        """A copy limited to these nodes, so that a small pool's queries don't read the whole fleet."""
        return replace(self, node_ids=[node.node_id for node in nodes])

    def _narrowed(self, rows: Rows) -> Rows:
        return rows if self.node_ids is None else among(rows, "node", self.node_ids)

    @cached_property
    def bookings(self) -> dict[int, tuple[Span, ...]]:
        others = Claim.objects.exclude(pool=self.pool_id) if self.pool_id else Claim.objects.all()
        return spans.bookings(self._narrowed(others), self.now)

    def unbooked(self, sightings: QuerySet[Sighting]) -> QuerySet[Sighting]:
        """The sightings whose nodes no other pool has claimed for an overlapping span."""
        booked = spans.of_pools(Pool.objects.all(), self.now)
        in_the_way = [pk for pk, span in booked.items() if pk != self.pool_id and span.overlaps(self.span)]
        claims = among(Claim.objects.filter(state__in=Claim.WANTED), "pool", in_the_way)
        return sightings.filter(~Exists(claims.filter(node=OuterRef("node"))))

    @cached_property
    def holders(self) -> dict[int, tuple[int, int]]:
        """By node id, the pool that is on it now, and that pool's target."""
        claims = Claim.objects.filter(state__in=Claim.OCCUPYING).values_list("node", "pool", "pool__target")
        return {node_id: (pool_id, target_id) for node_id, pool_id, target_id in self._narrowed(claims)}

    @cached_property
    def elsewhere(self) -> dict[int, tuple[bool, int]]:
        """For nodes in use or on offer on another target, by node id: (whether it runs there, target id)."""
        others = (
            self._narrowed(OPEN_FOR_USE)
            .exclude(target=self.target)
            .values_list("node", "state", "target", "target__type")
        )
        found = ((node_id, (platform(type).runs(state), pk)) for node_id, state, pk, type in others)
        held = {node_id: (True, pk) for node_id, (_, pk) in self.holders.items() if pk != self.target.pk}
        return dict(sorted(found)) | held

    def clash(self, node: Candidate) -> Span | None:
        """The earliest booking of this node by another pool that overlaps the span."""
        return min(filter(self.span.overlaps, self.bookings.get(node.node_id, ())), default=None)

    def in_service(self, node: Candidate) -> bool:
        return not node.maintenance and (node.up or node.node_id in self.elsewhere)

    def must_move(self, node: Candidate) -> bool:
        if node.parked or node.node_id not in self.elsewhere:
            return node.parked
        _, held_on = self.holders.get(node.node_id, (None, self.target.pk))
        runs_there, _ = self.elsewhere[node.node_id]
        runs_here = platform(self.target.type).runs(node.state)
        return held_on != self.target.pk or not node.up or (runs_there and not runs_here)

    def conditions(self, wanted: needs.NeedsSpec) -> list[Condition]:
        """Every condition except being free for the span, in the order that a shortage message uses."""
        return [
            Condition("on offer", lambda node: node.offered),
            *needs.conditions(wanted),
            Condition("in service", self.in_service),
        ]

    def ranked(self, nodes: list[Candidate], apart_from: list[Candidate] | None = None) -> list[Candidate]:
        """Best first: the pool's own, then those that need no move, then vacant, then least scarce.

        With `apart_from`, equally good nodes are spread over racks, starting where it has the fewest.
        """
        models = self._gpu_models() if len({node.gpu_model for node in nodes if node.gpus}) > 1 else Counter()
        immediate = self.span.starts <= self.now

        def tier(node: Candidate) -> tuple:
            holder, _ = self.holders.get(node.node_id, (None, None))
            own = holder is not None and holder == self.pool_id
            scarcity = (bool(node.gpus), -models[node.gpu_model], node.gpus)
            return not own, self.must_move(node), immediate and holder is not None, scarcity

        places = {
            node: (tier(node), node.memory_gib, node.cpus, hostlist.natural_key(node.name)) for node in nodes
        }
        ranked = sorted(places, key=places.__getitem__)
        if apart_from is None:
            return ranked
        sizes, rounds = Counter(node.rack for node in apart_from), {}
        for node in ranked:
            rounds[node] = sizes[node.rack]
            sizes[node.rack] += 1
        return sorted(ranked, key=lambda node: (places[node][0], rounds[node]))

    def _gpu_models(self) -> Counter[str]:
        """The number of the target's nodes with each GPU model."""
        return Counter(
            self.target.sightings.filter(node__gpus__gt=0).values_list("node__gpu_model", flat=True)
        )

    def earliest(self, nodes: list[Candidate], count: int, *, one_rack: bool = False) -> datetime | None:
        """The earliest later start at which `count` of these nodes are free for a span of this length."""
        alike = Counter(
            (self.bookings.get(node.node_id, ()), node.rack if one_rack else "") for node in nodes
        )
        ends = {span.ends for booked, _ in alike for span in booked} - {spans.FOREVER}
        for starts in sorted(map(spans.next_minute, ends)):
            tried, free = self.span.moved_to(starts), Counter[str]()
            for (booked, rack), size in alike.items():
                free[rack] += 0 if any(map(tried.overlaps, booked)) else size
            if starts > self.span.starts and max(free.values()) >= count:
                return starts
        return None
