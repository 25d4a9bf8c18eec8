from datetime import datetime, timedelta

from django.db.models import Case, Q, QuerySet, When
from django.utils import timezone

from capacity.models import Move
from core.listing import Column, Filter, Listing, Params, Row
from core.models import User
from core.pages import Link, ListPage, admins, approvers
from nodes.models import Pool
from sync.listings import target_filter
from tenants import access

STUCK_AFTER = timedelta(hours=4)
Stage = Move.Stage
WAITS = {
    Stage.DRAINING: "Its work to end, and the previous pool to release it",
    Stage.CLOSING: "{origin} to show it closed and idle",
    Stage.PROVISIONING: "The site to install it for {target}",
    Stage.ARRIVING: "{target} to show it ready",
}


def _by_pools(name: str, lookup: str) -> Filter:
    def either_side(moves: QuerySet, value: str, user: User) -> QuerySet:
        pools = access.visible(user, Pool.objects.filter(**{lookup: value}))
        return moves.filter(Q(pool__in=pools) | Q(source__in=pools))

    return Filter(name, either_side)


class Moves(Listing):
    name = "moves"
    columns = (
        Column("id", int),
        Column("node", source="node__name"),
        Column("node_id", int),
        Column("stage"),
        Column("waiting_for", source=None),
        Column("since", datetime),
        Column("stuck", bool),
        Column("origin", source="origin__name"),
        Column("source", source="source__key"),
        Column("target", source="pool__target__name"),
        Column("destination", source="pool__key"),
    )
    filters = (
        Filter("stage", choices=Stage.values),
        Filter(
            "state",
            lambda moves, value, user: (
                moves.filter(stuck=True) if value == "stuck" else moves.filter(stage__in=Move.OPEN)
            ),
            ("open", "stuck"),
        ),
        target_filter("pool__target__name"),
        _by_pools("pool_id", "pk"),
        _by_pools("request", "requests"),
        Filter("node_id"),
    )
    searched = ("node__name",)
    ordering = "-id"
    page = ListPage(
        order=6,
        hidden=("node_id",),
        empty="A move takes a node from one platform to another: drained, re-provisioned and handed over.",
        buttons=[Link("Move nodes", "move")],
        bulk=[
            Link("Confirm", "confirm-moves", who=approvers),
            Link("Retry", "retry-moves", who=approvers),
            Link("Turn back", "turn-back", who=approvers),
            Link("Force", "force", who=admins),
        ],
    )

    def visible(self, user: User) -> QuerySet:
        overdue = When(stage__in=Move.OPEN, since__lt=timezone.now() - STUCK_AFTER, then=True)
        # Moves that need no re-provisioning are listed only while they are open.
        moves = Move.objects.filter(Q(reprovision=True) | Q(stage__in=Move.OPEN)).annotate(
            stuck=Case(overdue, default=False)
        )
        return access.visible(user, moves, "pool__tenant") | access.visible(user, moves, "source__tenant")

    def select(self, user: User, params: Params) -> QuerySet:
        # Sorting by a pool's name would give away the order of names that members may not see.
        hidden = not user.is_approver and params.get("ordering", "").lstrip("-") in ("source", "destination")
        return super().select(user, {**dict(params.items()), "ordering": ""} if hidden else params)

    def complete(self, rows: list[Row], user: User, params: Params) -> None:
        named = Pool.objects.filter(key__in={row[side] for row in rows for side in ("source", "destination")})
        theirs = {None, *access.visible(user, named).values_list("key", flat=True)}
        for row in rows:
            names = {"origin": row["origin"] or "other targets", "target": row["target"]}
            row["waiting_for"] = WAITS.get(row["stage"], "").format_map(names)
            row.update(
                {side: "another tenant" for side in ("source", "destination") if row[side] not in theirs}
            )
