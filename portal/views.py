"""The home page: a member's records, an approver's queue, or an admin's overview of the site."""

from collections import Counter
from collections.abc import Sequence

from django.db.models import Count
from django.http import HttpResponseBase
from django.shortcuts import render

from approvals.forms import tenants_of
from approvals.views.deciding import queue
from core import pages
from core.listing import listings
from core.models import Record, User
from core.pages import Context, Visit
from core.views import excerpt
from nodes.models import Pool, Sighting
from portal import health
from sync import status
from sync.models import Resource, Status, Target
from sync.views import drift_rows, step_rows
from tenants import access
from tenants.models import Tenant
from tenants.pages import records_of_each_kind

MOST_SHOWN = 8


def home(request: Visit) -> HttpResponseBase:
    user = request.user
    if user.is_approver and not user.is_admin:
        return queue(request)
    context = pages.page_panels(request, None, "home") | {
        "pending": excerpt("requests", user, MOST_SHOWN, ("state", "reason"), state="pending"),
        "steps": step_rows(listings["steps"].select(user, {"state": "open"}), user),
    }
    if user.is_admin:
        return render(request, "portal/admin_home.html", context | _site(user))
    return render(request, "portal/member_home.html", context | _holdings(user))


def _holdings(user: User) -> Context:
    has_tenant = access.memberships(user).exists()
    return {
        "title": "Home",
        "has_tenant": has_tenant,
        "may_ask": bool(tenants_of(user)),
        "excerpts": records_of_each_kind(user) if has_tenant else [],
    }


def _site(user: User) -> Context:
    targets = list(Target.objects.filter(removed=False).annotate(nodes=Count("sightings")).order_by("name"))
    records = Record.objects.annotate(status=status.of_record())
    troubled = list(records.filter(status__in=(Status.FAILED, Status.DRIFTED)).order_by("-status", "key"))
    return {
        "title": "Site",
        "worker": health.findings()["worker"],
        "guide": _first_steps(targets),
        "targets": targets,
        "nodes": {
            state: listings["nodes"].select(user, {"state": state}).count() for state in ("held", "free")
        },
        "statuses": Counter(record.status for record in troubled),
        "troubled": [(record, status.reasons([record.pk])[:1]) for record in troubled[:MOST_SHOWN]],
        "rows": drift_rows(Resource.objects.all())[:5],
    }


def _first_steps(targets: Sequence[Target]) -> Context | None:
    """Progress through the getting-started guide, or None once the site has a pool."""
    if Pool.objects.exists():
        return None
    reached = next((target for target in targets if target.surveyed_at and not target.problem), None)
    return {
        "target": reached or next(iter(targets), None),
        "reached": bool(reached),
        "offered": Sighting.objects.filter(offered=True).exists(),
        "tenant": Tenant.objects.exists(),
    }
