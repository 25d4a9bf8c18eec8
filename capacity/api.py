from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request as Call
from rest_framework.response import Response

from approvals import history, policy
from approvals.models import Request
from capacity import availability, leases, maintenance, stuck, transfers, usage
from core.api import Endpoint, ListingEndpoint, extend, standalone
from core.errors import Invalid
from core.listing import Row
from core.specs import Spec
from nodes.pools import Moment
from tenants.records import record_kinds

FILED = {201: dict}


def _filed(request: Request) -> Response:
    return Response({"request": request.pk, "state": request.state}, status=201)


def _text(help_text: str, max_length: int = 100_000) -> serializers.CharField:
    return serializers.CharField(max_length=max_length, allow_blank=True, default="", help_text=help_text)


class Renewing(Spec):
    ends = Moment(default=None, help_text="By default, as long again as its last term.")


class Replacing(Spec):
    node = serializers.CharField(help_text="Its name on the pool's target.")


class Moving(Spec):
    source = serializers.CharField(help_text="The pool that has the nodes, as TENANT/NAME.")  # type: ignore[assignment]
    destination = serializers.CharField(help_text="The pool that gets them.")
    nodes = _text("Which, by their names on the source's target.")
    count = serializers.IntegerField(min_value=0, default=0, help_text="Or how many.")
    names = _text("Their names on a target that does not know them yet, in the same order.")
    reason = _text("Why.", 4000)


class Swapping(Spec):
    pool = serializers.CharField(help_text="As TENANT/NAME.")
    include = _text("Nodes that it must get.")
    exclude = _text("Nodes that it must not get.")


class Forcing(Spec):
    reason = serializers.CharField(max_length=500)


class PoolActions(ListingEndpoint):
    @extend_schema(request=Renewing, responses=FILED)
    @action(["POST"], detail=True)
    def renew(self, request: Call, pk: int) -> Response:
        return _filed(leases.renew(self.found(pk), **self.parsed(Renewing), actor=self.user))

    @extend_schema(request=Replacing, responses=FILED)
    @action(["POST"], detail=True)
    def replace(self, request: Call, pk: int) -> Response:
        return _filed(maintenance.replace(self.found(pk), [self.parsed(Replacing)["node"]], actor=self.user))


class MoveActions(ListingEndpoint):
    @extend_schema(request=Moving, responses=FILED)
    def create(self, request: Call) -> Response:
        given, pools = self.parsed(Moving), transfers.pools_for(self.user)
        for side in ("source", "destination"):
            if (pool := pools.filter(key=given[side]).first()) is None:
                raise Invalid({side: [f"You have no pool {given[side]}."]})
            given[side] = pool
        return _filed(transfers.move(**given, actor=self.user))

    @extend_schema(request=None, responses=dict)
    @action(["POST"], detail=True)
    def confirm(self, request: Call, pk: int) -> Response:
        stuck.confirm([self.found(pk).pk], actor=self.user)
        return self.retrieve(request, pk)

    @extend_schema(request=None, responses=dict)
    @action(["POST"], detail=True)
    def retry(self, request: Call, pk: int) -> Response:
        stuck.retry([self.found(pk).pk], actor=self.user)
        return self.retrieve(request, pk)

    @extend_schema(request=Forcing, responses=dict)
    @action(["POST"], detail=True)
    def force(self, request: Call, pk: int) -> Response:
        stuck.force([self.found(pk).pk], **self.parsed(Forcing), actor=self.user)
        return self.retrieve(request, pk)

    @extend_schema(request=None, responses=FILED)
    @action(["POST"], detail=True, url_path="turn-back")
    def turn_back(self, request: Call, pk: int) -> Response:
        return _filed(stuck.turn_back([self.found(pk).pk], actor=self.user))


class RequestActions(ListingEndpoint):
    def row(self, pk: int) -> Row:
        row = super().row(pk)
        return row | {"awaited": policy.still_awaited(Request.objects.defer("specs").get(pk=pk))}

    @extend_schema(request=Swapping, responses=dict)
    @action(["POST"], detail=True)
    def swap(self, request: Call, pk: int) -> Response:
        transfers.swap(self.found(pk), **self.parsed(Swapping), actor=self.user)
        return self.retrieve(request, pk)

    @extend_schema(request=None, responses=FILED)
    @action(["POST"], detail=True)
    def undo(self, request: Call, pk: int) -> Response:
        return _filed(history.undo(self.found(pk), actor=self.user))


class Versioned(ListingEndpoint):
    @extend_schema(responses=dict)
    @action(["GET"], detail=True)
    def versions(self, request: Call, pk: int) -> Response:
        return Response({"results": history.versions(self.found(pk), self.user)})


class Availability(Endpoint):
    @extend_schema(operation_id="availability_retrieve", parameters=[availability.Question], responses=dict)
    def list(self, request: Call) -> Response:
        asked = availability.Question().run_validation(request.query_params.dict())
        return Response(availability.answer(asked, self.user))


class Usage(Endpoint):
    @extend_schema(operation_id="usage_retrieve", parameters=[usage.Question], responses=dict)
    def list(self, request: Call) -> HttpResponseBase:
        asked = usage.Question().run_validation(request.query_params)
        rows = usage.rows(asked, self.user)
        if asked["format"] == "csv":
            return usage.as_csv(rows)
        return Response({"count": len(rows), "next": None, "results": rows})


extend("pools", PoolActions)
extend("moves", MoveActions)
extend("requests", RequestActions)
for kind in record_kinds():
    extend(kind.plural, Versioned)
standalone |= {"availability": Availability, "usage": Usage}
