from collections import defaultdict
from dataclasses import replace
from datetime import datetime

from django.db.models import Case, F, Q, QuerySet, Value, When
from django.utils import timezone

from approvals.record_lists import Records
from core import hostlist
from core.bulk import among
from core.listing import Column, Filter, Listing, Params, Row
from core.models import User
from core.pages import Link, ListPage, admins, approvers
from nodes import claims
from nodes.models import Claim, Node, Sighting
from sync.listings import target_filter, target_names
from tenants import access
from tenants.listings import TENANT_COLUMN, tenant_names

PHASES = ("booked", "running", "grace", "overdue", "ended")
OCCUPYING = Claim.objects.filter(state__in=Claim.OCCUPYING)
BOOKED = Claim.objects.filter(state=Claim.State.BOOKED)
OFFERED = Sighting.objects.filter(offered=True, missing_since=None)
STATES = {
    "held": Q(pk__in=OCCUPYING.values("node")),
    "booked": Q(pk__in=BOOKED.values("node")) & ~Q(pk__in=OCCUPYING.values("node")),
    "free": Q(pk__in=OFFERED.values("node"), maintenance="")
    & ~Q(pk__in=Claim.objects.exclude(state=Claim.State.ENDED).values("node")),
    "missing": Q(pk__in=Sighting.objects.exclude(missing_since=None).values("node"))
    & ~Q(pk__in=Sighting.objects.filter(missing_since=None).values("node")),
    "maintenance": ~Q(maintenance=""),
}
CURRENT_CLAIMS = Claim.objects.exclude(state=Claim.State.ENDED).values_list(
    "node", "state", "tenant_name", "pool__name", "pool__target"
)
# Ordered by target, because a free node shows the role that it has on its first target.
SIGHTINGS = Sighting.objects.order_by("node", "target").values_list(
    "node", "target", "target__name", "name", "role", "offered", "healthy", "missing_since"
)
UNKNOWN = {"tenant": None, "pool": None, "role": "", "offered": False, "healthy": False}


def _sighted(name: str, lookup: str) -> Filter:
    return Filter(
        name,
        lambda nodes, value, user: nodes.filter(
            pk__in=Sighting.objects.filter(**{lookup: value}).values("node")
        ),
    )


def _claimed(name: str, lookup: str) -> Filter:
    return Filter(
        name,
        lambda nodes, value, user: nodes.filter(pk__in=OCCUPYING.filter(**{lookup: value}).values("node")),
    )


def _named(nodes: QuerySet, name: str, user: User) -> QuerySet:
    return nodes.filter(Q(name=name) | Q(pk__in=Sighting.objects.filter(name=name).values("node")))


class Nodes(Listing):
    name = "nodes"
    columns = (
        Column("id", int),
        Column("name", sorted_by="sort_key"),
        Column("state", source=None),
        replace(TENANT_COLUMN, source=None),
        Column("pool", source=None),
        Column("role", source=None),
        Column("rack"),
        Column("cpus", int),
        Column("memory_gib", int),
        Column("gpus", int),
        Column("gpu_model"),
        Column("offered", bool, None),
        Column("healthy", bool, None),
        Column("maintenance"),
        Column("names", dict[str, str], None),
    )
    filters = (
        Filter("name", _named),
        replace(_sighted("target", "target__name"), suggestions=target_names),
        Filter("state", lambda nodes, value, user: nodes.filter(STATES[value]), tuple(STATES)),
        replace(_claimed("tenant", "tenant_name"), suggestions=tenant_names),
        _claimed("pool", "pool__name"),
        _claimed("pool_id", "pool"),
        _sighted("role", "role__iexact"),
        Filter("rack"),
        Filter("gpus", "gpus__gte"),
        Filter("gpu_model", "gpu_model__icontains"),
    )
    ordering = "name"
    page = ListPage(
        order=0,
        hidden=("names", "offered", "healthy"),
        row_route="node",
        empty="Nodes appear once a target is connected. Members see those that their tenants hold.",
        buttons=[Link("Import nodes", "import", args=("nodes",), who=admins)],
        bulk=[
            Link("Ask for a pool", "pool-of", who=approvers),
            Link("Out of service", "maintain", who=admins),
            Link("Hold", "hold-nodes", who=approvers),
        ],
    )

    def visible(self, user: User) -> QuerySet:
        if user.is_approver:
            return Node.objects.all()
        return Node.objects.filter(pk__in=access.visible(user, OCCUPYING, "pool__tenant").values("node"))

    def search(self, text: str) -> Q:
        own = Node.objects.filter(Q(name__icontains=text) | Q(serial=text.lower()) | Q(uuid=text.lower()))
        on_targets = Sighting.objects.filter(name__icontains=text)
        return Q(pk__in=own.values("pk").union(on_targets.values("node"), all=True))

    def complete(self, rows: list[Row], user: User, params: Params) -> None:
        by_id, target = {row["id"]: row for row in rows}, params.get("target")
        for row in rows:
            row.update(UNKNOWN, names={})
        present, booked, held_on = set(), set(), {}
        for node_id, state, tenant, pool, target_id in among(CURRENT_CLAIMS, "node", by_id):
            if state == Claim.State.BOOKED:
                booked.add(node_id)
            else:
                by_id[node_id].update(tenant=tenant, pool=pool)
                held_on[node_id] = target_id
        for node_id, target_id, seen_on, name, role, offered, healthy, missing in among(
            SIGHTINGS, "node", by_id
        ):
            row = by_id[node_id]
            row["names"][seen_on] = name
            if seen_on == target:
                row["name"] = name
            if not missing:
                present.add(node_id)
                in_question = seen_on == target if target else target_id == held_on.get(node_id)
                row["role"] = role if in_question else row["role"] or role
                row["offered"] |= offered
                row["healthy"] |= healthy
        for node_id, row in by_id.items():
            row["state"] = _state(row, node_id in present, node_id in booked)


def _state(row: Row, is_present: bool, is_booked: bool) -> str:
    if row["names"] and not is_present:
        return "missing"
    if row["maintenance"]:
        return "maintenance"
    if row["pool"] or is_booked:
        return "held" if row["pool"] else "booked"
    return "free" if row["offered"] else "not offered"


class Pools(Records):
    own_columns = (
        Column("target", source="target__name"),
        Column("phase"),
        Column("late", bool),
        Column("size", int, None),
        Column("nodes", source=None),
        Column("starts", datetime),
        Column("ends", datetime),
    )
    own_filters = (target_filter(), Filter("phase", choices=PHASES))

    def visible(self, user: User) -> QuerySet:
        releasing = Q(pk__in=Claim.objects.filter(state=Claim.State.RELEASING).values("pool"))
        phase = Case(
            When(Q(expired=True) & releasing, then=Value("overdue")),
            When(expired=True, then=Value("ended")),
            When(started=False, then=Value("booked")),
            When(ends__lte=timezone.now(), then=Value("grace")),
            default=Value("running"),
        )
        waiting = claims.kept_waiting()
        sides = Q(pk__in=waiting.values("pool")) | Q(pk__in=claims.in_the_way(waiting).values("pool"))
        return super().visible(user).annotate(phase=phase, late=Case(When(sides, then=True), default=False))

    def complete(self, rows: list[Row], user: User, params: Params) -> None:
        super().complete(rows, user, params)
        wanted = Claim.objects.filter(
            pool__in=[row["id"] for row in rows],
            state__in=Claim.WANTED,
            node__sightings__target=F("pool__target"),
        )
        names = defaultdict(list)
        for pool_id, name in wanted.values_list("pool", "node__sightings__name"):
            names[pool_id].append(name)
        for row in rows:
            row.update(size=len(names[row["id"]]), nodes=hostlist.fold(names[row["id"]]))
