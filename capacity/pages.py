from django.db.models import Count
from django.urls import path
from rest_framework import serializers

from approvals.models import Request
from capacity import availability, leases, maintenance, transfers, views
from capacity.models import Move
from core import pages
from core.errors import Invalid
from core.listing import listings
from core.models import User
from core.pages import Context, Link
from core.specs import Values
from core.text import brief
from core.views import excerpt, row_of
from nodes import claims, node_kind
from nodes.models import Claim, Node, Pool
from nodes.platforms import Members, platform
from tenants import access

urlpatterns = [
    path("map/", views.fleet_map, name="map"),
    path("timeline/", views.bookings, name="timeline"),
    path("usage/", views.usage_chart, name="usage"),
    path("moves/new/", views.move, name="move"),
    path("moves/confirm/", views.confirm, name="confirm-moves"),
    path("moves/retry/", views.retry, name="retry-moves"),
    path("moves/turn-back/", views.turn_back, name="turn-back"),
    path("moves/force/", views.force, name="force"),
    path("records/<int:pk>/renew/", views.renew, name="renew"),
    path("records/<int:pk>/replace/", views.replace, name="replace"),
    path("requests/<int:pk>/swap/", views.swap, name="swap"),
]
links = [
    Link("Fleet map", "map", "Fleet", pages.approvers, order=2),
    Link("Timeline", "timeline", "Fleet", order=4),
    Link("Usage", "usage", "Tenancy", order=80),
]

MOST_SHOWN = 12


@pages.panel("capacity/availability.html", "pool form", order=10, side=True)
def matches(values: Values, user: User) -> Context | None:
    needs = values["needs"] if isinstance(values.get("needs"), dict) else {}
    given = needs | {name: values.get(name) for name in ("target", "count", "placement", "starts", "ends")}
    given["pool"] = "/".join(str(values[name]) for name in ("tenant", "name") if values.get(name))
    try:
        for name in filter(given.get, ("starts", "ends")):  # typed in the viewer's time zone
            given[name] = serializers.DateTimeField().run_validation(given[name])
        asked = availability.Question().run_validation(
            {name: value for name, value in given.items() if value}
        )
        return {"asked": asked, "counted": "count" in values, **availability.answer(asked, user)}
    except Invalid:  # the form is incomplete; it shows its own errors when submitted
        return None


@pages.panel("capacity/lease.html", "pool", order=5, side=True)
def lease(pool: Pool, user: User) -> Context | None:
    releasing, row = Members(pool).releasing, row_of("pools", pool.pk, user)
    if not (pool.starts or pool.ends or releasing or row["late"]):
        return None
    may_ask, waiting = access.may_act(user, pool.tenant_id), claims.kept_waiting()
    context = {
        "pool": pool,
        "phase": row["phase"],
        "booked": brief(member.name for member in Members(pool).booked),
        "releasing": len(releasing),
        "busy": len({member.name for member in releasing} & platform(pool.target.type).busy(pool)),
        "waits_for": waiting.filter(pool=pool).count(),
        "holds_up": claims.in_the_way(waiting).filter(pool=pool).count(),
    }
    if may_ask and not all(member.evict for member in releasing):
        context["evict"] = pages.url("new", "eviction", **pool.identity | {"kind": "eviction"})
    if pool.ends and not pool.removed:
        context |= {"renewal": leases.pending_renewal(pool), "grace_ends": leases.grace_ends(pool)}
        context["renew_until"] = may_ask and leases.renewed_end(pool)
    return context


@pages.buttons("pool")
def move_nodes(pool: Pool, user: User) -> dict[str, str]:
    elsewhere = transfers.pools_for(user).exclude(pk=pool.pk)
    may = not pool.removed and access.may_act(user, pool.tenant_id) and elsewhere.exists()
    return {"Move nodes": pages.url("move", source=pool.pk)} if may else {}


def _moves(user: User, **params: str) -> Context | None:
    if not (
        found := excerpt("moves", user, MOST_SHOWN, ("stuck", "origin", "target"), state="open", **params)
    ):
        return None
    stages = listings["moves"].select(user, {"state": "open", **params}).order_by().values_list("stage")
    sizes = dict(stages.annotate(Count("pk")))
    return found | {"stages": {stage.value: sizes[stage] for stage in Move.OPEN if stage in sizes}}


@pages.panel("capacity/moves.html", "pool", order=15)
def moves_of_pool(pool: Pool, user: User) -> Context | None:
    return _moves(user, pool_id=str(pool.pk))


@pages.panel("capacity/moves.html", "node", order=15)
def moves_of_node(node: Node, user: User) -> Context | None:
    return _moves(user, node_id=str(node.pk))


@pages.panel("capacity/moves.html", "request", order=15)
def moves_of_request(request: Request, user: User) -> Context | None:
    return None if request.live_at else _moves(user, request=str(request.pk))


def _broken(claimed: list[Claim], user: User) -> Context | None:
    rows = []
    for pool in dict.fromkeys(claim.pool for claim in claimed if claim.pool):
        ids = {claim.node_id for claim in claimed if claim.pool == pool}
        names = [name for name, node_id in Members(pool).wanted.items() if node_id in ids]
        found, may_ask = maintenance.replacements(pool, names), access.may_act(user, pool.tenant_id)
        rows += [{"pool": pool, "old": old, "new": new, "may_ask": may_ask} for old, new in found.items()]
    return {"rows": rows} if rows else None


BROKEN = Claim.objects.filter(state__in=Claim.WANTED).exclude(node__maintenance="").order_by("pk")


@pages.panel("capacity/broken.html", "pool", order=5)
def broken_of_pool(pool: Pool, user: User) -> Context | None:
    return _broken(list(BROKEN.filter(pool=pool).select_related("pool")[:MOST_SHOWN]), user)


@pages.panel("capacity/broken.html", "node", order=5)
def broken_node(node: Node, user: User) -> Context | None:
    return _broken(list(access.visible(user, BROKEN.filter(node=node)).select_related("pool")), user)


@pages.panel("capacity/broken.html", "request", order=5)
def broken_by_request(request: Request, user: User) -> Context | None:
    if request.state != Request.State.APPROVED or not user.is_approver:
        return None
    keys = request.revisions.filter(kind="node", after__has_key="maintenance").values_list("key", flat=True)
    nodes = [node for found in node_kind.find(list(keys[:MOST_SHOWN])).values() for node in found]
    return _broken(list(BROKEN.filter(node__in=nodes).select_related("pool")), user)


@pages.buttons("request")
def swap(request: Request, user: User) -> dict[str, str]:
    if request.state != Request.State.PENDING or not user.is_approver:
        return {}
    pools = list(transfers.swappable(request))[:3]
    label = "Swap nodes of {}" if len(pools) > 1 else "Swap nodes"
    return {label.format(key): pages.url("swap", request.pk, pool=key) for key in pools}
