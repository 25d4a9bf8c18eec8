"""Starts and ends leases. This needs only the clock and the database, so an outage merely delays it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import actions
from approvals.models import Request, Revision
from core import audit
from core.errors import Conflict
from core.models import Site, User
from core.specs import Values
from core.text import brief, stamp
from nodes import claims
from nodes.models import FOREVER, Claim, Pool
from nodes.platforms import Members
from nodes.specs import PoolSpec
from sync.follow_ups import follow_up
from sync.hooks import EngineHooks
from sync.rendering import render
from sync.specs import GRACE_HOURS, TargetSpec

UNFINISHED = Pool.objects.filter(removed=False, expired=False)


def _end_in(spec: Values | None) -> datetime:
    return PoolSpec.of(spec).ends or FOREVER


def _revisions(pool: Pool, state: Request.State) -> QuerySet[Revision]:
    revisions = Revision.objects.filter(kind="pool", key=pool.key, request__state=state, after__isnull=False)
    return revisions.select_related("request").defer("request__plan", "request__specs")


def pending_renewal(pool: Pool) -> Request | None:
    pending = _revisions(pool, Request.State.PENDING)
    return next((revision.request for revision in pending if _end_in(revision.after) > pool.until), None)


def grace_ends(pool: Pool) -> datetime:
    hours = TargetSpec.of(pool.target).grace_hours
    return pool.until + timedelta(hours=GRACE_HOURS if hours is None else hours)


def _term_began(pool: Pool) -> datetime:
    """The later of when the current end was approved, and the previous end (or the pool's start)."""
    for revision in _revisions(pool, Request.State.APPROVED).order_by("-request__decided_at"):
        if (previous := _end_in(revision.before)) != _end_in(revision.after):
            moments = (revision.request.decided_at, previous if previous < pool.until else pool.starts)
            return max(filter(None, moments))
    return pool.updated_at


def renewed_end(pool: Pool) -> datetime:
    """The default end for a renewal: one more term, as long as the last one."""
    minutes = max(round((pool.until - _term_began(pool)) / timedelta(minutes=1)), 1)
    return max(pool.until, timezone.now().replace(second=0, microsecond=0)) + timedelta(minutes=minutes)


def renew(pool: Pool, ends: datetime | None = None, *, actor: User) -> Request:
    """File a request for a later end."""
    with Site.lock():
        pool.refresh_from_db()
        if pool.ends is None or pool.removed:
            raise Conflict(f"The {pool} has no lease to renew.")
        if pending := pending_renewal(pool):
            raise Conflict(f"A renewal is pending already, as {pending}.")
        spec = pool.identity | {"ends": ends or renewed_end(pool)}
        return actions.file([spec], f"Renew {pool.key}.", actor=actor)


class Leases(EngineHooks):
    def tick(self) -> None:
        if any(_work(timezone.now())):
            with Site.lock():
                for act in list(_work(timezone.now())):
                    act()
                follow_up()


def _work(now: datetime) -> Iterator[partial[None]]:
    for pool in UNFINISHED.filter(Q(ends__lte=now) | Q(started=False, starts__lte=now)).order_by("pk"):
        if now < pool.until:
            yield partial(_start, pool)
        elif not (pool.started and now < grace_ends(pool) and pending_renewal(pool)):
            yield partial(_end, pool)
        elif booked := list(_booked_by_others(pool)):
            yield partial(_give_way, pool, booked)


def _booked_by_others(pool: Pool) -> QuerySet:
    soon = Q(pool__started=True) | Q(pool__starts__lt=grace_ends(pool))
    booked = Claim.objects.filter(soon, state=Claim.State.BOOKED).exclude(pool=pool)
    own = pool.claims.filter(state__in=Claim.WANTED, node__in=booked.values("node"))
    return own.values_list("node", flat=True)


def _start(pool: Pool) -> None:
    Pool.objects.filter(pk=pool.pk).update(started=True)
    audit.log("pool.started", pool, f"The booking of {pool.key} has begun.", actor=None)
    _render(pool)


def _end(pool: Pool) -> None:
    Pool.objects.filter(pk=pool.pk).update(expired=True)
    claims.release(pool, list(Members(pool).wanted.values()), drain=True)
    text = f"The lease of {pool.key} ended at {stamp(pool.until)}. Idle nodes go back, and the data stays."
    audit.log("pool.ended", pool, text, actor=None)
    _render(pool)


def _give_way(pool: Pool, node_ids: list[int]) -> None:
    names = brief(sighting.name for sighting in claims.release(pool, node_ids, drain=True))
    text = f"The renewal is still pending, and another pool has booked {names}. They go back."
    audit.log("pool.displaced", pool, text, actor=None)
    _render(pool)


def _render(pool: Pool) -> None:
    render([*claims.hand_over([pool.pk]), pool.pk, *pool.used_by.values_list("pk", flat=True)])
