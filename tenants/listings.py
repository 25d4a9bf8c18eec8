from collections.abc import Iterable
from datetime import datetime
from functools import partial

from django.db.models import QuerySet

from core.listing import Column, Filter, Listing
from core.models import Event, User
from core.pages import ListPage, url
from tenants.access import visible
from tenants.models import Tenant


def tenant_names(user: User) -> Iterable[str]:
    return visible(user, Tenant.objects.all()).values_list("name", flat=True)


TENANT_COLUMN = Column("tenant", source="tenant__name", link=partial(url, "named", "tenant"))
TENANT_FILTER = Filter("tenant", "tenant__name", suggestions=tenant_names)
REQUEST_COLUMN = Column("request", int, "request_id", link=partial(url, "request"))


class Events(Listing):
    name = "events"
    columns = (
        Column("id", int),
        Column("at", datetime),
        Column("actor"),
        Column("action"),
        Column("subject"),
        Column("message"),
        TENANT_COLUMN,
        REQUEST_COLUMN,
        Column("detail", dict),
    )
    filters = (
        Filter("action"),
        Filter("actor"),
        Filter("subject"),
        TENANT_FILTER,
        Filter("request", "request_id"),
        Filter("since", "at__gte"),
    )
    searched = ("subject", "message", "actor", "action")
    ordering = "-id"
    page = ListPage(
        section="Site",
        title="Audit log",
        hidden=("detail",),
        empty="Every decision and every write is logged here.",
    )

    def visible(self, user: User) -> QuerySet:
        return visible(user, Event.objects.all())
