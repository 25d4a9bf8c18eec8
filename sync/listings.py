from collections.abc import Iterable
from datetime import datetime

from django.db.models import Case, Q, QuerySet, Value, When
from django.utils import timezone

from core.listing import Column, Filter, Listing, Params, Row
from core.models import User
from core.pages import Link, ListPage, approvers
from sync.models import Hold, Resource, Status, Target
from sync.shapes import Drift
from tenants import access
from tenants.listings import REQUEST_COLUMN, TENANT_COLUMN, TENANT_FILTER

STEP_STATES = ("later", "open", "done")


def target_names(user: User) -> Iterable[str]:
    return Target.objects.values_list("name", flat=True)


def target_filter(lookup: str = "target__name") -> Filter:
    return Filter("target", lookup, suggestions=target_names)


class Steps(Listing):
    name = "steps"
    columns = (
        Column("id", int),
        Column("title", source=None),
        Column("state"),
        Column("record", source="subject"),
        TENANT_COLUMN,
        Column("target", source="target__name"),
        REQUEST_COLUMN,
        Column("status"),
        Column("since", datetime),
        Column("instructions", source=None),
        Column("commands", list[str], None),
        Column("confirm", source=None),
    )
    filters = (
        Filter("state", choices=STEP_STATES),
        TENANT_FILTER,
        target_filter(),
        Filter("request", "request_id"),
        Filter("record", "contributions__record"),
    )
    searched = ("subject", "message")
    page = ListPage(
        section=None,
        hidden=("instructions", "commands", "confirm", "status"),
        row_route="step",
        empty="What only a person can do, such as a reboot, is listed here with exact instructions.",
        bulk=[Link("Confirm", "confirm-steps")],
    )

    def visible(self, user: User) -> QuerySet:
        state = Case(
            When(facts__isnull=False, then=Value("done")),
            When(Q(blocker="") & ~Q(status=Status.SYNCING), then=Value("open")),
            default=Value("later"),
        )
        return access.visible(user, Resource.objects.filter(type="step", wanted__isnull=False)).annotate(
            state=state
        )

    def complete(self, rows: list[Row], user: User, params: Params) -> None:
        wanted = dict(Resource.objects.filter(pk__in=[row["id"] for row in rows]).values_list("pk", "wanted"))
        for row in rows:
            step = wanted.get(row["id"]) or {}
            row.update({name: step.get(name) for name in ("title", "instructions", "commands", "confirm")})
            if (
                not user.is_approver and row["confirm"] != "tenant"
            ):  # only staff see the commands of a staff step
                row.update(instructions="The site's admins do this.", commands=[])


class Resources(Listing):
    """Approvers only, because an object may contain the site's fields or those of several tenants."""

    name = "resources"
    columns = (
        Column("id", int),
        Column("target", source="target__name"),
        Column("type"),
        Column("key"),
        Column("record", source="subject"),
        Column("status"),
        Column("message"),
        Column("wanted", dict),
        Column("observed", dict),
        Column("drift", Drift),
    )
    filters = (
        Filter("status", choices=Status.values),
        target_filter(),
        Filter("type"),
        Filter("record", "contributions__record"),
        Filter(
            "drifted",
            lambda rows, value, user: rows.filter(drift__isnull=value == "false"),
            ("true", "false"),
        ),
    )
    searched = ("key", "subject", "message")
    page = ListPage(
        section="Site",
        who=approvers,
        hidden=("wanted", "observed", "drift"),
        row_route="resource",
        linked="key",
        searchable=False,
        empty="Each object that the portal keeps on a target is listed here.",
    )

    def visible(self, user: User) -> QuerySet:
        return Resource.objects.all() if user.is_approver else Resource.objects.none()


class Holds(Listing):
    name = "holds"
    columns = (
        Column("id", int),
        Column("subject"),
        Column("reason"),
        Column("placed_by"),
        Column("until", datetime),
    )
    searched = ("subject", "reason")
    page = ListPage(
        section="Site",
        who=approvers,
        empty="A hold stops the portal's writes for one record or node. Place one from its page.",
        buttons=[Link("Freeze the site", "freeze")],
        bulk=[Link("Lift", "lift")],
    )

    def visible(self, user: User) -> QuerySet:
        return access.visible(user, Hold.objects.filter(until__gt=timezone.now()), "record__tenant")
