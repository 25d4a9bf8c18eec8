from typing import TypedDict

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request as Call
from rest_framework.response import Response

from approvals.api import FILED, filed_reply
from capacity import availability, leases, maintenance, stuck, transfers, usage
from core.api import Endpoint, ListingEndpoint, reply
from core.errors import Invalid
from core.fields import Moment, Number, Text
from core.specs import Spec


def _text(help_text: str, max_length: int = 100_000) -> Text:
    return Text(max_length=max_length, allow_blank=True, default="", help_text=help_text)


class Renewing(Spec):
    ends = Moment(default=None, help_text="By default, one more term as long as the last.")


class Replacing(Spec):
    node = Text(help_text="Its name on the pool's target.")


class Moving(Spec):
    source = Text(help_text="The pool that has the nodes, as TENANT/NAME.")  # type: ignore[assignment]
    destination = Text(help_text="The pool that gets them.")
    nodes = _text("The nodes to move, by their names on the source's target.")
    count = Number(min_value=0, default=0, help_text="Or how many.")
    names = _text("Their names on a target that does not know them yet, in the same order.")
    reason = _text("Why.", 4000)


class Swapping(Spec):
    pool = Text(help_text="As TENANT/NAME.")
    include = _text("Nodes that it must get.")
    exclude = _text("Nodes that it must not get.")


class Forcing(Spec):
    reason = Text(max_length=500)


class Usage(TypedDict):
    month: str
    tenant: str
    node_hours: float
    gpu_hours: float


class UsagePage(TypedDict):
    count: int
    next: str | None
    results: list[Usage]


class PoolActions(ListingEndpoint):
    lists = ("pools",)

    @extend_schema(request=Renewing, responses=FILED)
    @action(["POST"], detail=True)
    def renew(self, request: Call, pk: int) -> Response:
        return filed_reply(leases.renew(self.found(pk), **self.parsed(Renewing), actor=self.user))

    @extend_schema(request=Replacing, responses=FILED)
    @action(["POST"], detail=True)
    def replace(self, request: Call, pk: int) -> Response:
        return filed_reply(
            maintenance.replace(self.found(pk), [self.parsed(Replacing)["node"]], actor=self.user)
        )


class MoveActions(ListingEndpoint):
    lists = ("moves",)

    @extend_schema(request=Moving, responses=FILED)
    def create(self, request: Call) -> Response:
        given, pools = self.parsed(Moving), transfers.pools_for(self.user)
        for side in ("source", "destination"):
            if (pool := pools.filter(key=given[side]).first()) is None:
                raise Invalid({side: [f"You have no pool {given[side]}."]})
            given[side] = pool
        return filed_reply(transfers.move(**given, actor=self.user))

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def confirm(self, request: Call, pk: int) -> Response:
        stuck.confirm([self.found(pk).pk], actor=self.user)
        return self.retrieve(request, pk)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def retry(self, request: Call, pk: int) -> Response:
        stuck.retry([self.found(pk).pk], actor=self.user)
        return self.retrieve(request, pk)

    @extend_schema(request=Forcing)
    @action(["POST"], detail=True)
    def force(self, request: Call, pk: int) -> Response:
        stuck.force([self.found(pk).pk], **self.parsed(Forcing), actor=self.user)
        return self.retrieve(request, pk)

    @extend_schema(request=None, responses=FILED)
    @action(["POST"], detail=True, url_path="turn-back")
    def turn_back(self, request: Call, pk: int) -> Response:
        return filed_reply(stuck.turn_back([self.found(pk).pk], actor=self.user))


class RequestActions(ListingEndpoint):
    lists = ("requests",)

    @extend_schema(request=Swapping)
    @action(["POST"], detail=True)
    def swap(self, request: Call, pk: int) -> Response:
        transfers.swap(self.found(pk), **self.parsed(Swapping), actor=self.user)
        return self.retrieve(request, pk)


class AvailabilityEndpoint(Endpoint):
    prefix = "availability"

    @extend_schema(
        operation_id="availability_retrieve",
        parameters=[availability.Question],
        responses=reply(availability.Answer),
    )
    def list(self, request: Call) -> Response:
        asked = availability.Question().run_validation(request.query_params.dict())
        return Response(availability.answer(asked, self.user))


class UsageEndpoint(Endpoint):
    prefix = "usage"

    @extend_schema(operation_id="usage_retrieve", parameters=[usage.Question], responses=reply(UsagePage))
    def list(self, request: Call) -> HttpResponseBase:
        asked = usage.Question().run_validation(request.query_params)
        rows = usage.rows(asked, self.user)
        if asked["format"] == "csv":
            return usage.as_csv(rows)
        return Response({"count": len(rows), "next": None, "results": rows})
