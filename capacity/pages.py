from django.db.models import Count
from django.urls import path
from django.utils import timezone
from django.utils.http import urlencode
from rest_framework import serializers

from approvals import history, policy, visibility
from approvals.models import Request
from capacity import availability, leases, maintenance, transfers, views, windows
from capacity.models import Move
from core import pages
from core.errors import Invalid
from core.listing import listings
from core.models import Record, User
from core.pages import Context, Link
from core.specs import Values
from core.text import brief
from core.views import excerpt, row_of
from nodes import claims, node_kind
from nodes.models import Claim, Node, Pool
from nodes.platforms import Members, platforms
from sync.models import Target
from tenants import access

urlpatterns = [
    path("map/", views.fleet_map),
    path("timeline/", views.bookings),
    path("usage/", views.usage_chart),
    path("moves/new/", views.move),
    path("moves/confirm/", views.confirm),
    path("moves/retry/", views.retry),
    path("moves/turn-back/", views.turn_back),
    path("moves/force/", views.force),
    path("records/<int:pk>/renew/", views.renew, name="renew"),
    path("records/<int:pk>/replace/", views.replace, name="replace"),
    path("requests/<int:pk>/swap/", views.swap),
    path("requests/<int:pk>/undo/", views.undo),
]

MOST_SHOWN = 12

pages.link("Fleet map", "/map/", "Fleet", pages.approvers, order=2)
pages.link("Timeline", "/timeline/", "Fleet", order=4)
pages.link("Usage", "/usage/", "Tenancy", order=80)
pages.lists["moves"] = pages.ListPage(
    order=6,
    hidden=("node_id",),
    empty="A move takes a node from one platform to another: drained, re-provisioned and handed over.",
    buttons=[Link("Move nodes", "/moves/new/")],
    bulk=[
        Link("Confirm", "/moves/confirm/", who=pages.approvers),
        Link("Retry", "/moves/retry/", who=pages.approvers),
        Link("Turn back", "/moves/turn-back/", who=pages.approvers),
        Link("Force", "/moves/force/", who=pages.admins),
    ],
)
pages.lists["rules"].section, pages.lists["rules"].who = "Site", pages.approvers
pages.lists["rules"].empty = "With no rules, each request needs one approver."


@pages.panel("pool form", "capacity/availability.html", order=10, side=True)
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
    except Invalid:  # half typed. The form says what is wrong when it is sent.
        return None


@pages.panel("pool", "capacity/lease.html", order=5, side=True)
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
        "busy": len({member.name for member in releasing} & platforms[pool.target.type].busy(pool)),
        "waits_for": waiting.filter(pool=pool).count(),
        "holds_up": claims.in_the_way(waiting).filter(pool=pool).count(),
    }
    if may_ask and not all(member.evict for member in releasing):
        context["evict"] = "/new/eviction/?" + urlencode(pool.identity | {"kind": "eviction"})
    if pool.ends and not pool.removed:
        context |= {"renewal": leases.pending_renewal(pool), "grace_ends": leases.grace_ends(pool)}
        context["renew_until"] = may_ask and leases.renewed_end(pool)
    return context


@pages.buttons("pool")
def move_nodes(pool: Pool, user: User) -> dict[str, str]:
    elsewhere = transfers.pools_for(user).exclude(pk=pool.pk)
    may = not pool.removed and access.may_act(user, pool.tenant_id) and elsewhere.exists()
    return {"Move nodes": f"/moves/new/?source={pool.pk}"} if may else {}


def _moves(user: User, **params: str) -> Context | None:
    if not (
        found := excerpt("moves", user, MOST_SHOWN, ("stuck", "origin", "target"), state="open", **params)
    ):
        return None
    stages = listings["moves"].select(user, {"state": "open", **params}).order_by().values_list("stage")
    sizes = dict(stages.annotate(Count("pk")))
    return found | {"stages": {stage.value: sizes[stage] for stage in Move.OPEN if stage in sizes}}


@pages.panel("pool", "capacity/moves.html", order=15)
def moves_of_pool(pool: Pool, user: User) -> Context | None:
    return _moves(user, pool_id=str(pool.pk))


@pages.panel("node", "capacity/moves.html", order=15)
def moves_of_node(node: Node, user: User) -> Context | None:
    return _moves(user, node_id=str(node.pk))


@pages.panel("request", "capacity/moves.html", order=15)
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


@pages.panel("pool", "capacity/broken.html", order=5)
def broken_of_pool(pool: Pool, user: User) -> Context | None:
    return _broken(list(BROKEN.filter(pool=pool).select_related("pool")[:MOST_SHOWN]), user)


@pages.panel("node", "capacity/broken.html", order=5)
def broken_node(node: Node, user: User) -> Context | None:
    return _broken(list(access.visible(user, BROKEN.filter(node=node)).select_related("pool")), user)


@pages.panel("request", "capacity/broken.html", order=5)
def broken_by_request(request: Request, user: User) -> Context | None:
    if request.state != Request.State.APPROVED or not user.is_approver:
        return None
    keys = request.revisions.filter(kind="node", after__has_key="maintenance").values_list("key", flat=True)
    nodes = [node for found in node_kind.find(list(keys[:MOST_SHOWN])).values() for node in found]
    return _broken(list(BROKEN.filter(node__in=nodes).select_related("pool")), user)


@pages.panel("target", "capacity/windows.html", order=40, side=True)
def change_windows(target: Target, user: User) -> Context | None:
    if not (listed := target.spec.get("change_windows")):
        return None
    return {"windows": listed, "opens": windows.next_opening(target, timezone.now())}


@pages.panel("request", "capacity/policy.html", order=5, side=True)
def rule_applied(request: Request, user: User) -> Context | None:
    needed, awaited = request.plan["policy"], policy.still_awaited(request)
    return needed | {"awaited": awaited} if needed["rule"] or needed["admin_only"] else None


@pages.buttons("request")
def swap_or_undo(request: Request, user: User) -> dict[str, str]:
    if request.state == Request.State.APPROVED and visibility.is_party(request, user):
        return {"Undo": f"/requests/{request.pk}/undo/"} if visibility.sees_whole(request, user) else {}
    if request.state != Request.State.PENDING or not user.is_approver:
        return {}
    pools = list(transfers.swappable(request))[:3]
    return {
        f"Swap nodes of {key}"
        if pools[1:]
        else "Swap nodes": f"/requests/{request.pk}/swap/?{urlencode({'pool': key})}"
        for key in pools
    }


@pages.panel("record", "capacity/history.html", order=90)
def versions(record: Record, user: User) -> Context | None:
    found = history.versions(record, user, most=20)
    return {"versions": found, "may_undo": access.may_act(user, record.tenant_id)} if found else None
