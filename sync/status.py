"""Status is derived from resources whenever it is asked for, so it can't go stale."""

from collections import defaultdict
from collections.abc import Iterable

from django.db.models import Case, Q, QuerySet, Value, When

from core.models import Record
from core.text import brief
from sync.models import Contribution, Status
from sync.shapes import Reason

UNSETTLED = [status for status in Status if status != Status.LIVE]


def records_with(status: Status) -> QuerySet:
    return Contribution.objects.filter(resource__status=status).values("record")


def of_record() -> Case:
    """An expression for a queryset of records."""
    return Case(
        *(When(pk__in=records_with(status), then=Value(status.value)) for status in UNSETTLED),
        When(Q(removed=True), then=Value(Status.WAITING.value)),
        default=Value(Status.LIVE.value),
    )


def reasons(record_ids: Iterable[int | Record]) -> list[Reason]:
    """Why some records are not live, worst first, with identical reasons grouped."""
    parts = Contribution.objects.filter(record__in=record_ids, resource__status__in=UNSETTLED)
    columns = ("status", "message", "type", "target__name", "blocker", "key")
    groups = defaultdict(list)
    for status, message, type, target, blocker, key in parts.values_list(
        *(f"resource__{c}" for c in columns)
    ):
        groups[UNSETTLED.index(status), bool(blocker), message, type, target].append(key)
    return [
        {
            "status": UNSETTLED[rank].value,
            "message": message,
            "type": type,
            "target": target,
            "count": len(keys),
            "keys": "" if type in ("step", "wait") else brief(keys),
        }
        for (rank, _, message, type, target), keys in sorted(groups.items())[:50]
    ]


def progress(record_ids: Iterable[int | Record]) -> tuple[int, int]:
    """How many of some records' resources are live, and how many there are."""
    parts = Contribution.objects.filter(record__in=record_ids)
    return parts.filter(resource__status=Status.LIVE).count(), parts.count()
