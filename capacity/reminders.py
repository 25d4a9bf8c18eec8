"""Reminds owners, once per occasion, that a lease is ending or overdue, or that a hand-over is late."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.utils import timezone

from capacity.leases import UNFINISHED
from capacity.models import Notice
from core import audit
from core.models import Site
from core.text import stamp
from nodes import claims
from nodes.models import Claim, Pool
from sync.hooks import EngineHooks

AHEAD = (timedelta(days=1), timedelta(days=7))
LEEWAY = timedelta(minutes=5)  # handing over an idle node takes much less than this
RELEASING = Claim.objects.filter(state=Claim.State.RELEASING)


class Reminders(EngineHooks):
    def tick(self) -> None:
        if not (due := list(_due_reminders(timezone.now()))):
            return
        told = set(Notice.objects.filter(pool__in={pool for pool, *_ in due}).values_list("pool", "occasion"))
        for pool, action, occasion, text in due:
            if (pool.pk, occasion := f"{action} {occasion}") not in told:
                with Site.lock():
                    if Notice.objects.get_or_create(pool=pool, occasion=occasion)[1]:
                        audit.log(action, pool, text, actor=None, url=pool.get_absolute_url())


def _due_reminders(now: datetime) -> Iterator[tuple[Pool, str, str, str]]:
    for pool in UNFINISHED.filter(started=True, ends__range=(now, now + AHEAD[-1])):
        ends, left = stamp(pool.until), pool.until - now
        if left <= (pool.until - (pool.starts or pool.updated_at)) / 2 or left <= AHEAD[0] / 24:
            days = next(ahead.days for ahead in AHEAD if left <= ahead)
            yield (
                pool,
                "pool.ending",
                f"{ends} {days}",
                f"The lease ends at {ends}. Renew it to keep the nodes.",
            )
    if not RELEASING.exists():
        return
    for pool in Pool.objects.filter(expired=True, ends__lt=now - LEEWAY, pk__in=RELEASING.values("pool")):
        ends = stamp(pool.until)
        yield pool, "pool.overdue", ends, f"The lease ended at {ends}, and some nodes have not gone back."
    late = claims.kept_waiting().filter(starts__lt=now - LEEWAY).exclude(pool__starts__gt=now - LEEWAY)
    for pool in Pool.objects.filter(pk__in=late.values("pool")):
        yield pool, "pool.late", f"in {now.date()}", "The hand-over is late: the last pool has not left."
    for pool in Pool.objects.filter(pk__in=claims.in_the_way(late).values("pool")):
        yield (
            pool,
            "pool.late",
            f"out {now.date()}",
            "The hand-over is late: another pool waits for your nodes.",
        )
