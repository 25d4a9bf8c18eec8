"""Leases and bookings as bars and, below them, the free nodes of each hardware type over time."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import pairwise

from django.db.models import Count, Q
from django.utils import timezone

from capacity.pictures import PALETTE
from core.models import User
from core.specs import Values
from nodes import claims, needs, spans
from nodes.models import Claim, Node, Pool, Sighting
from nodes.spans import Span
from tenants import access

WEEKS = (1, 4, 13, 26, 52)
MOST_BARS = 200
MOST_SORTS = 20
SORTED_BY = ("cpus", "memory_gib", "gpus", "gpu_model")
TICKS = 5
FILLS = {"running": PALETTE[0], "booked": PALETTE[3], "past its end": PALETTE[2], "free": PALETTE[1]}


def draw(user: User, weeks: int, target: str = "") -> Values:
    now = timezone.now()
    window = Span(now, now + timedelta(weeks=weeks))
    length = window.ends - now
    ticks = [{"x": 100 * step / TICKS, "at": now + length * step / TICKS} for step in range(TICKS)]
    return {"ticks": ticks, "fills": FILLS, "sorts": _free(window, target), **_bars(user, window, target)}


def _across(window: Span, span: Span) -> Values:
    """A span's position and width, as percentages of the window."""
    left, right = (
        100 * ((min(edge, window.ends) - window.starts) / (window.ends - window.starts)) for edge in span
    )
    return {"x": round(left, 2), "width": round(max(right - left, 0.5), 2)}


def _bars(user: User, window: Span, target: str) -> Values:
    pools = access.visible(user, Pool.objects.filter(removed=False).exclude(starts__gte=window.ends))
    pools = pools.filter(target__name=target) if target else pools
    sized = pools.annotate(size=Count("claims", filter=~Q(claims__state=Claim.State.ENDED))).filter(
        size__gt=0
    )
    ahead = {pool: spans.ahead(pool, window.starts) for pool in sized.select_related("target")}
    # Running pools with no end go last, because their bars show no change.
    order = sorted(ahead, key=lambda pool: (pool.started and not pool.ends, ahead[pool], pool.key))
    bars = []
    for pool in order[:MOST_BARS]:
        phase = (
            "past its end" if ahead[pool].ends <= window.starts else "running" if pool.started else "booked"
        )
        bars.append({"pool": pool, "phase": phase, "fill": FILLS[phase], **_across(window, ahead[pool])})
    return {"bars": bars, "more_bars": len(order[MOST_BARS:])}


def _free(window: Span, target: str) -> list[Values]:
    offered = Sighting.objects.filter(offered=True, healthy=True, missing_since=None)
    offered = offered.filter(target__name=target) if target else offered
    nodes = Node.objects.filter(pk__in=offered.values("node"), maintenance="")
    bookings = spans.bookings(Claim.objects.all(), window.starts)
    for node_id in claims.OCCUPIED.values_list("node", flat=True):
        if not any(span.starts == window.starts for span in bookings.get(node_id, ())):  # being released
            bookings[node_id] = (
                Span(window.starts, window.starts + timedelta.resolution),
                *bookings.get(node_id, ()),
            )
    alike: dict[str, Counter[tuple[Span, ...]]] = defaultdict(Counter)
    by_hardware = defaultdict(list)
    for node_id, *hardware in nodes.values_list("pk", *SORTED_BY):
        by_hardware[tuple(hardware)].append(bookings.get(node_id, ()))
    for figures, booked in by_hardware.items():
        alike[needs.hardware(Node(**dict(zip(SORTED_BY, figures, strict=True))))].update(booked)
    commonest = sorted(alike, key=lambda sort: (-alike[sort].total(), sort))[:MOST_SORTS]
    return [_levels(sort, alike[sort], window) for sort in commonest]


def _levels(sort: str, nodes: Counter[tuple[Span, ...]], window: Span) -> Values:
    shifts: Counter[datetime] = Counter({window.starts: 0})
    for booked, count in nodes.items():
        for span in booked:
            shifts[span.starts] -= count
            shifts[span.ends] += count
    total = free = nodes.total()
    levels: list[Values] = []
    for starts, ends in pairwise([*sorted(edge for edge in shifts if edge < window.ends), window.ends]):
        free += shifts[starts]
        height = round(100 * free / total, 1)
        level = {"at": starts, "free": free, "y": round(100 - height, 1), "height": height}
        levels.append(level | _across(window, Span(starts, ends)))
    fewest = min(level["free"] for level in levels)
    return {"name": sort, "total": total, "now": levels[0]["free"], "fewest": fewest, "levels": levels}
