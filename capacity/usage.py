"""Node-hours and GPU-hours, by tenant and month, counted from a node's hand-over until its claim ended."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from django.db.models import Count, Sum
from django.http import HttpResponseBase, StreamingHttpResponse
from django.utils import timezone
from rest_framework import serializers

from core import tables
from core.fields import Choice, Number, Text
from core.models import User
from core.specs import Values
from nodes.models import Claim
from tenants import access

SITE = "(site)"
COLUMNS = ("month", "tenant", "node_hours", "gpu_hours")


class Question(serializers.Serializer):
    months = Number(
        min_value=1, max_value=120, default=12, help_text="How many months, ending with this one."
    )
    tenant = Text(max_length=100, required=False)
    format = Choice(["json", "csv"], default="json")


def month_starts(months: int) -> list[datetime]:
    """Starts of the last `months` months and the next. Uses the site's time zone, so all users agree."""
    zone = timezone.get_default_timezone()
    now = timezone.now().astimezone(zone)
    this = now.year * 12 + now.month - 1
    return [datetime(n // 12, n % 12 + 1, 1, tzinfo=zone) for n in range(this - months + 1, this + 2)]


def rows(asked: Values, user: User) -> list[Values]:
    now, edges = timezone.now(), month_starts(asked["months"])
    claims = access.visible(user, Claim.objects.exclude(state=Claim.State.BOOKED).exclude(ends__lte=edges[0]))
    if tenant := asked.get("tenant"):
        claims = claims.filter(tenant_name="" if tenant == SITE else tenant)
    alike = claims.values_list("tenant_name", "starts", "ends").annotate(Count("pk"), Sum("node__gpus"))
    months = [
        (f"{first:%Y-%m}", first.astimezone(UTC), last.astimezone(UTC)) for first, last in pairwise(edges)
    ]
    sums: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for tenant, starts, ends, nodes, gpus in alike:
        for month, first, last in months:
            if (hours := (min(ends or now, last) - max(starts, first)) / timedelta(hours=1)) > 0:
                sums[month, tenant or SITE][0] += hours * nodes
                sums[month, tenant or SITE][1] += hours * gpus
    return [
        dict(zip(COLUMNS, (*key, *(round(hours, 2) for hours in sums[key])), strict=True))
        for key in sorted(sums)
    ]


def as_csv(found: list[Values]) -> HttpResponseBase:
    lines = tables.csv_lines(COLUMNS, (list(row.values()) for row in found))
    headers = {"Content-Disposition": 'attachment; filename="usage.csv"'}
    return StreamingHttpResponse(lines, content_type="text/csv; charset=utf-8", headers=headers)
