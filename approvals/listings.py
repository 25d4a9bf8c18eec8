from datetime import datetime
from typing import Any

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, TextField, Value, When

from approvals.models import Request, Revision
from approvals.status import WITH_STATUS
from approvals.visibility import requests_for
from core import listing
from core.listing import Column, Filter, Params, Row
from core.models import User
from sync.models import Status
from tenants import access


def _with_revision(lookup: str) -> Filter:
    def narrow(requests: QuerySet, value: str, user: User) -> QuerySet:
        return requests.filter(
            pk__in=access.visible(user, Revision.objects.filter(**{lookup: value})).values("request")
        )

    return Filter(lookup.partition("__")[0], narrow)


@listing.register
class Requests(listing.Listing):
    name = "requests"
    columns = (
        Column("id", int),
        Column("summary", source="shown_summary"),
        Column("reason", source="shown_reason"),
        Column("requester", source="requester__username"),
        Column("state"),
        Column("status"),
        Column("warnings", int),
        Column("filed_at", datetime),
        Column("decided_at", datetime),
    )
    filters = (
        Filter("state", choices=Request.State.values),
        Filter("status", choices=Status.values),
        Filter("requester", "requester__username"),
        _with_revision("tenant__name"),
        _with_revision("kind"),
        _with_revision("key"),
    )
    searched = ("shown_summary", "shown_reason", "requester__username")
    ordering = "-id"

    def visible(self, user: User) -> QuerySet:
        return requests_for(user, WITH_STATUS).alias(**_wording(user))

    def rows(self, queryset: QuerySet, user: User, params: Params) -> list[Row]:
        ids = list(queryset.values_list("pk", flat=True))
        found = WITH_STATUS.filter(pk__in=ids).annotate(**_wording(user))
        by_id = {row["id"]: row for row in super().rows(found, user, params)}
        return [by_id[pk] for pk in ids]


def _wording(user: User) -> dict[str, Any]:
    """A request that spans tenants may speak of any of them, so its words are for those who see it whole."""
    if user.is_approver:
        return {"shown_summary": F("summary"), "shown_reason": F("reason")}
    others = Revision.objects.filter(request=OuterRef("pk")).exclude(
        tenant__in=access.memberships(user).values("tenant")
    )
    whole = ~Exists(others) if user.only_tenant_id else Q(requester=user) | ~Exists(others)
    return {
        "shown_summary": Case(When(whole, then="summary"), default=Value("Changes to several tenants")),
        "shown_reason": Case(When(whole, then="reason"), default=Value(""), output_field=TextField()),
    }
