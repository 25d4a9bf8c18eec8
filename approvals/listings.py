from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, TextField, Value, When

from approvals.models import Request, Revision
from approvals.status import WITH_STATUS
from approvals.visibility import requests_for
from core.kinds import kinds
from core.listing import Column, Filter, Listing, Params, Row
from core.models import User
from core.pages import Link, ListPage, approvers
from sync.models import Status
from tenants import access
from tenants.listings import tenant_names


def _with_revision(lookup: str, suggestions: Callable[[User], Iterable[str]] | None = None) -> Filter:
    def narrow(requests: QuerySet, value: str, user: User) -> QuerySet:
        return requests.filter(
            pk__in=access.visible(user, Revision.objects.filter(**{lookup: value})).values("request")
        )

    return Filter(lookup.partition("__")[0], narrow, suggestions=suggestions)


class Requests(Listing):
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
        _with_revision("tenant__name", tenant_names),
        _with_revision("kind", lambda user: kinds),
        _with_revision("key"),
    )
    searched = ("shown_summary", "shown_reason", "requester__username")
    ordering = "-id"
    page = ListPage(
        section="",
        order=20,
        hidden=("decided_at",),
        row_route="request",
        empty="Every change starts as a request: a tenant, a pool of nodes, a cluster.",
        bulk=[Link("Reject", "reject", who=approvers), Link("Withdraw", "withdraw")],
    )

    def visible(self, user: User) -> QuerySet:
        return requests_for(user, WITH_STATUS).alias(**_wording(user))

    def rows(self, queryset: QuerySet, user: User, params: Params) -> list[Row]:
        ids = list(queryset.values_list("pk", flat=True))
        found = WITH_STATUS.filter(pk__in=ids).annotate(**_wording(user))
        by_id = {row["id"]: row for row in super().rows(found, user, params)}
        return [by_id[pk] for pk in ids]


def _wording(user: User) -> dict[str, Any]:
    """Summary and reason may mention any tenant of a request, so hide them from users who see only part."""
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
