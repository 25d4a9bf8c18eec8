"""How claims begin, change hands and end. A claim ends only when the target shows that it has."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from core import bulk
from core.registry import hooks
from nodes.hooks import NodeHooks
from nodes.models import Claim, Pool, Sighting
from nodes.platforms import Resize
from sync.models import Contribution
from sync.rendering import render

State = Claim.State
OCCUPIED = Claim.objects.filter(state__in=Claim.OCCUPYING).values("node")


def release(pool: Pool, node_ids: Collection[int], *, drain: bool = False) -> list[Sighting]:
    """Give these nodes of the pool back."""
    if not node_ids:
        return []
    leaving = bulk.among(pool.claims.all(), "node", node_ids)
    leaving.filter(state=State.BOOKED).delete()
    leaving.filter(state=State.HELD).update(state=State.RELEASING, drain=drain)
    return list(bulk.among(pool.target.sightings.select_related("node"), "node", node_ids))


def assign(pool: Pool, chosen: list[Sighting]) -> Resize:
    """Make these the pool's nodes. New claims are booked; `hand_over` then starts those that it can."""
    states = dict(pool.claims.exclude(state=State.ENDED).values_list("node", "state"))
    had = {node_id for node_id, state in states.items() if state in Claim.WANTED}
    dropped = release(pool, had - {sighting.node_id for sighting in chosen})
    added = [sighting for sighting in chosen if sighting.node_id not in had]
    if returning := states.keys() & {sighting.node_id for sighting in added}:
        bulk.among(pool.claims.filter(state=State.RELEASING), "node", returning).update(
            state=State.HELD, drain=False, evict=False
        )
    booking = {
        "state": State.BOOKED,
        "starts": timezone.now(),
        "pool_id": pool.pk,
        "tenant_id": pool.tenant_id,
        "tenant_name": pool.tenant.name if pool.tenant else "",
    }
    bulk.insert([Claim(node_id=one.node_id, **booking) for one in added if one.node_id not in states])
    return Resize(added, dropped, [sighting for sighting in chosen if sighting.node_id in had])


def due() -> QuerySet[Claim]:
    """The booked claims of pools that have started and not ended."""
    booked = Claim.objects.filter(state=State.BOOKED, pool__started=True)
    return booked.exclude(pool__ends__lte=timezone.now())


def kept_waiting() -> QuerySet[Claim]:
    """Claims whose booked start has passed, on nodes that the previous pool has not left."""
    overstayed = Claim.objects.filter(state__in=Claim.OCCUPYING, pool__ends__lte=timezone.now())
    promised = Q(pool__starts__isnull=False) | Q(node__in=overstayed.values("node"))
    return due().filter(promised, node__in=OCCUPIED)


def in_the_way(waiting: QuerySet[Claim]) -> QuerySet[Claim]:
    return Claim.objects.filter(state__in=Claim.OCCUPYING, node__in=waiting.values("node"))


def hand_over(pool_ids: Collection[int] | None = None) -> set[int]:
    """Start the due claims whose nodes are free and ready. Returns the records to render."""
    claims = due().filter(node__maintenance="")
    if pool_ids is not None:
        claims = claims.filter(pool__in=pool_ids)
    if not claims.exists():
        return set()
    awaited = in_the_way(claims).filter(state=State.RELEASING, drain=False, pool__abandoned=False)
    waiting = set[int]()
    if touched := set(awaited.values_list("pool", flat=True)):
        awaited.update(drain=True)
    for hold_back in hooks.of(NodeHooks.hold_back):
        held_back, records = hold_back(claims)
        waiting, touched = waiting | held_back, touched | records
    rows = (
        claims.filter(~Exists(OCCUPIED.filter(node=OuterRef("node"))))
        .order_by("-pk")
        .values_list("node", "pk", "pool")
    )
    # Two claims are due on one node only after the clock was set back. The older goes first.
    ready = {node_id: (pk, pool_id) for node_id, pk, pool_id in rows if pk not in waiting}.values()
    bulk.among(Claim.objects.all(), "pk", (pk for pk, _ in ready)).update(
        state=State.HELD, starts=timezone.now()
    )
    return touched | {pool_id for _, pool_id in ready}


def _end_released() -> set[int]:
    releasing: dict[int, dict[int, int]] = defaultdict(dict)
    for pk, pool_id, node_id in Claim.objects.filter(state=State.RELEASING).values_list("pk", "pool", "node"):
        releasing[pool_id][node_id] = pk
    for part in Contribution.objects.filter(record__in=releasing):
        for node_id in part.nodes:
            releasing[part.record_id].pop(node_id, None)
    if ended := [pk for claims in releasing.values() for pk in claims.values()]:
        bulk.among(Claim.objects.all(), "pk", ended).update(state=State.ENDED, ends=timezone.now())
    return {pool_id for pool_id, claims in releasing.items() if claims and pool_id}


def advance() -> None:
    """End, hand over and move claims until nothing more changes. The caller holds the site lock."""
    while records := _end_released().union(hand_over(), *(stage() for stage in hooks.of(NodeHooks.advance))):
        render(records)
