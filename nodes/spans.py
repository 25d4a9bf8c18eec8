"""Time spans: node bookings, and each tenant's usage over time."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, QuerySet, Sum

from core.bulk import among
from nodes.models import FOREVER, Claim, Pool


class Span(NamedTuple):
    """From `starts` up to `ends`, which is not part of it: one lease may start as another ends."""

    starts: datetime
    ends: datetime

    def overlaps(self, other: "Span") -> bool:
        return self.starts < other.ends and other.starts < self.ends

    def moved_to(self, starts: datetime) -> "Span":
        return Span(starts, FOREVER if self.ends == FOREVER else starts + (self.ends - self.starts))


def ahead(pool: Pool, now: datetime) -> Span:
    """What is left of a pool's span."""
    return _ahead(now, pool.starts, pool.ends, pool.started)


def _ahead(now: datetime, starts: datetime | None, ends: datetime | None, started: bool) -> Span:
    return Span(now if started or not starts else max(starts, now), ends or FOREVER)


def next_minute(moment: datetime) -> datetime:
    """Rounded up, so that a time that is shown to the minute can be typed back."""
    return moment + (datetime.min.replace(tzinfo=UTC) - moment) % timedelta(minutes=1)


def of_pools(pools: QuerySet[Pool], now: datetime) -> dict[int, Span]:
    """By pool id, the remaining span of each pool that has not ended or been removed."""
    rows = pools.filter(removed=False).exclude(ends__lte=now).values_list("pk", "starts", "ends", "started")
    return {pk: _ahead(now, starts, ends, started) for pk, starts, ends, started in rows}


def bookings(claims: QuerySet[Claim], now: datetime) -> dict[int, tuple[Span, ...]]:
    """By node id, the spans for which these claims hold it or have booked it."""
    pairs = list(claims.filter(state__in=Claim.WANTED).values_list("node", "pool"))
    spans = of_pools(among(Pool.objects.all(), "pk", {pool_id for _, pool_id in pairs}), now)
    found: dict[int, tuple[Span, ...]] = defaultdict(tuple)
    for node_id, pool_id in pairs:
        if pool_id in spans:
            found[node_id] += (spans[pool_id],)
    return dict(found)


class Load:
    """What one tenant holds over time."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self.parts: list[tuple[Span, Counter[str]]] = []

    def at(self, moment: datetime) -> Counter[str]:
        # A pool that is past its end but still has nodes counts towards the present load.
        running = (
            used
            for span, used in self.parts
            if span.starts <= moment < span.ends or span.starts == moment == self.now
        )
        return sum(running, Counter())

    def turns(self) -> list[datetime]:
        """Now, and each later moment at which the load may change."""
        edges = {edge for span, _ in self.parts for edge in span if self.now < edge < FOREVER}
        return [self.now, *sorted(edges)]

    def peak(self) -> Counter[str]:
        most: Counter[str] = Counter()
        for moment in self.turns():
            most |= self.at(moment)
        return most


def loads(tenant_ids: Collection[int], now: datetime) -> dict[int, Load]:
    found = {tenant_id: Load(now) for tenant_id in tenant_ids}
    pools = Pool.objects.filter(tenant__in=tenant_ids, claims__state__in=Claim.WANTED).only(
        "tenant", "starts", "ends", "started"
    )
    for pool in pools.annotate(size=Count("claims"), gpus=Sum("claims__node__gpus")):
        found[pool.tenant_id or 0].parts.append((ahead(pool, now), Counter(nodes=pool.size, gpus=pool.gpus)))
    return found
