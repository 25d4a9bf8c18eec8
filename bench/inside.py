"""Run inside the portal, by `tenantry shell`: what the benchmarks can't do or see from outside."""

import json
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.urls import URLPattern, get_resolver, reverse
from django.utils import timezone

from approvals.models import Request, Revision
from approvals.spec_migrations import RenameSpecField
from bench import measure
from core.bulk import batched
from core.models import Event
from nodes.models import Node
from sync.models import Target
from sync.reconciler import reconcile
from tenants.records import record_kinds

REQUESTS_A_DAY, EVENTS_A_REQUEST = 20, 12


def time_pass(target: str) -> None:
    """The worker's full pass, which it otherwise starts on a timer."""
    target_id, events = Target.objects.get(name=target).pk, Event.objects.count()
    seconds = measure.median(lambda: reconcile(target_id, full=True), 5, 1)
    if Event.objects.count() != events:
        raise RuntimeError("A pass with nothing to change wrote something.")
    print(seconds)


@transaction.atomic
def add_a_year() -> None:
    """Copies of the newest request, with its events, spread over the tenants and the past year."""
    model = Request.objects.latest("pk")
    pools = list(Revision.objects.filter(kind="pool"))
    fields = {
        name: getattr(model, name) for name in ("requester", "reason", "summary", "state", "specs", "plan")
    }
    for numbers in batched(range(365 * REQUESTS_A_DAY), 500):
        times = [timezone.now() - timedelta(days=365 - number / REQUESTS_A_DAY) for number in numbers]
        requests = Request.objects.bulk_create(
            Request(**fields, filed_at=t, decided_at=t, live_at=t) for t in times
        )
        pairs = [(request, pools[request.pk % len(pools)]) for request in requests]
        Revision.objects.bulk_create(
            Revision(request=r, kind="pool", key=p.key, tenant_id=p.tenant_id, before=p.after, after=p.after)
            for r, p in pairs
        )
        Event.objects.bulk_create(
            Event(
                at=r.filed_at,
                action="resource.written",
                subject=f"pool {p.key}",
                message=f"A write for {r}",
                tenant_id=p.tenant_id,
                request_id=r.pk,
            )
            for r, p in pairs
            for _ in range(EVENTS_A_REQUEST)
        )


@transaction.atomic
def time_spec_migration() -> None:
    """What an upgrade that renames a field of pools does to all stored specs. It is rolled back."""
    state = MigrationLoader(connection).project_state()
    rename = RenameSpecField("pool", "nodes", "renamed")
    print(measure.once(lambda: rename.database_forwards("later", connection.schema_editor(), state, state)))
    transaction.set_rollback(True)


def analyse() -> None:
    """What PostgreSQL's autovacuum does within a minute or so of a large change."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")


def print_paths(request_id: int) -> None:
    """Every route of the router with its parameters filled in, and every admin list."""
    newest = {kind.plural: kind.records().order_by("pk").last() for kind in record_kinds()}
    ids = {name: record.pk for name, record in newest.items() if record}
    ids |= {"requests": request_id, "nodes": Node.objects.latest("pk").pk, "records": ids["pools"]}
    lists = [
        reverse(f"admin:{m._meta.app_label}_{m._meta.model_name}_changelist") for m in admin.site._registry
    ]
    paths = {path: path for path in lists}
    for record in filter(None, newest.values()):
        for page in ("", "edit/"):
            paths[f"/records/{record.kind.upper()}/{page}"] = f"/records/{record.pk}/{page}"
    for route in _routes(get_resolver().url_patterns):
        start, _, rest = route.partition("<")
        owner, end = start.rstrip("/").rpartition("/")[2], rest.partition(">")[2]
        if not rest:
            paths[f"/{route}"] = f"/{route}"
        elif rest.startswith("int:") and owner in ids and "<" not in rest:
            paths[f"/{start}{'POOL' if owner == 'records' else 'ID'}{end}"] = f"/{start}{ids[owner]}{end}"
    print(json.dumps(paths))


def _routes(patterns: list[Any], prefix: str = "") -> Iterator[str]:
    for pattern in patterns:
        if isinstance(pattern, URLPattern):
            yield prefix + str(pattern.pattern)
        elif pattern.app_name != "admin":
            yield from _routes(pattern.url_patterns, prefix + str(pattern.pattern))
