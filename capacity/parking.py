"""A node serves one platform at a time. On the others that offer it, it is parked: closed to all work."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from django.db.models import Count, Exists, OuterRef, QuerySet

from capacity.models import Move
from core import bulk
from core.models import Record
from core.wants import Want
from nodes.hooks import NodeHooks
from nodes.models import Claim, Sighting
from nodes.platforms import Parked, platform
from sync.hooks import EngineHooks
from sync.models import Contribution, Status, Target

HELD = Claim.objects.filter(state=Claim.State.HELD, node=OuterRef("node"))
ON_SEVERAL = (
    Sighting.objects.values("node").alias(targets=Count("target")).filter(targets__gt=1).values("node")
)
TO_CLOSE = Sighting.objects.filter(
    Exists(HELD.exclude(pool__target=OuterRef("target"))), node__in=ON_SEVERAL, offered=True, parked=False
).values_list("pk", flat=True)


def set_parked(sighting_ids: Collection[int], parked: bool) -> set[int]:
    """Returns the targets to render."""
    if not sighting_ids:
        return set()
    sightings = bulk.among(Sighting.objects.all(), "pk", sighting_ids)
    sightings.update(parked=parked)
    return set(sightings.values_list("target", flat=True).distinct())


def _nodes_in(parts: QuerySet[Contribution]) -> set[int]:
    return {node_id for part in parts for node_id in part.nodes}


def unsettled(record_id: int) -> set[int]:
    """The ids of the nodes listed by any of the record's wants that is not live yet."""
    return _nodes_in(Contribution.objects.filter(record=record_id).exclude(resource__status=Status.LIVE))


class Parking(NodeHooks, EngineHooks):
    def advance(self) -> set[int]:
        """Unpark held nodes on their pool's target, and park them on every other target that offers them."""
        return set_parked(list(TO_CLOSE.all()), True) | set_parked(list(_arrived()), False)

    def render(self, record: Record) -> Iterable[Want]:
        return _park(record) if isinstance(record, Target) else ()


def _arrived() -> Iterator[int]:
    if not Sighting.objects.filter(parked=True).exists():
        return
    pool = HELD.filter(pool__target=OuterRef("target")).values("pool")
    parked = Sighting.objects.filter(parked=True).annotate(pool=pool).filter(pool__isnull=False)
    by_pool: dict[tuple[int, str], dict[int, int]] = defaultdict(dict)
    for pk, node_id, pool_id, type in parked.values_list("pk", "node", "pool", "target__type"):
        by_pool[pool_id, type][node_id] = pk
    for (pool_id, type), sightings in by_pool.items():
        ready = set(sightings)
        if platform(type).parks_until_assigned:
            ready &= _nodes_in(Contribution.objects.filter(record=pool_id)) - unsettled(pool_id)
        yield from map(sightings.__getitem__, ready)


def _park(target: Target) -> Iterator[Want]:
    parked = target.sightings.filter(parked=True, missing_since=None, reserved="")
    if rows := list(parked.order_by("name").values_list("node", "name")):
        in_pool = Claim.objects.filter(state=Claim.State.RELEASING, pool__target=target)
        leaving = Move.objects.filter(stage__in=Move.LEAVING).exclude(pool__target=target)
        pooled, moving = (set(rows.values_list("node", flat=True)) for rows in (in_pool, leaving))
        nodes = [Parked(node_id, name, node_id in pooled, node_id in moving) for node_id, name in rows]
        yield from platform(target.type).park(target, nodes)
