from typing import TypedDict

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import Endpoint, ListingEndpoint, reply
from core.fields import Text
from core.listing import Row
from core.models import Record, Site
from core.specs import Spec
from sync import actions, status
from sync.models import Target
from sync.shapes import Reason
from tenants import access


class Holding(Spec):
    reason = Text(max_length=500)
    until = serializers.DateTimeField()


class Freezing(Spec):
    reason = Text(max_length=500)


class Leaving(Spec):
    username = Text(max_length=150)


class Placed(TypedDict):
    id: int


class Confirmed(TypedDict):
    id: int
    state: str


class SiteState(TypedDict):
    installation: str
    frozen: str


class HoldableEndpoint(ListingEndpoint):
    @extend_schema(request=Holding, responses={201: reply(Placed)})
    @action(["POST"], detail=True)
    def hold(self, request: Request, pk: int) -> Response:
        hold = actions.hold(self.found(pk), **self.parsed(Holding), actor=self.user)
        return Response({"id": hold.pk}, status=201)


class RecordEndpoint(HoldableEndpoint):
    details = {"reasons": list[Reason]}

    def row(self, pk: int) -> Row:
        reasons = status.reasons(access.visible(self.user, Record.objects.filter(pk=pk)))
        return super().row(pk) | {"reasons": reasons}

    @extend_schema(request=None, responses={204: None})
    @action(["POST"], detail=True)
    def retry(self, request: Request, pk: int) -> Response:
        actions.retry(self.found(pk), actor=self.user)
        return Response(status=204)

    @extend_schema(request=None, responses={204: None})
    @action(["POST"], detail=True, url_path="stop-managing")
    def stop_managing(self, request: Request, pk: int) -> Response:
        actions.stop_managing(self.found(pk), actor=self.user)
        return Response(status=204)


class TargetActions(ListingEndpoint):
    lists = ("targets",)

    @extend_schema(request=None, responses={204: None})
    @action(["POST"], detail=True, url_path="accept-identity")
    def accept_identity(self, request: Request, pk: int) -> Response:
        target: Target = self.found(pk)
        actions.accept_identity(target, actor=self.user)
        return Response(status=204)


class TenantActions(ListingEndpoint):
    lists = ("tenants",)

    @extend_schema(request=Leaving, responses={204: None})
    @action(["POST"], detail=True, url_path="remove-member")
    def remove_member(self, request: Request, pk: int) -> Response:
        actions.remove_member(self.found(pk), **self.parsed(Leaving), actor=self.user)
        return Response(status=204)


class StepActions(ListingEndpoint):
    lists = ("steps",)

    @extend_schema(request=None, responses=reply(Confirmed))
    @action(["POST"], detail=True)
    def confirm(self, request: Request, pk: int) -> Response:
        actions.confirm_step(self.found(pk), actor=self.user)
        return Response({"id": pk, "state": "done"})


class HoldActions(ListingEndpoint):
    lists = ("holds",)

    @extend_schema(responses={204: None})
    def destroy(self, request: Request, pk: int) -> Response:
        actions.lift(self.found(pk), actor=self.user)
        return Response(status=204)


class SiteEndpoint(Endpoint):
    prefix = "site"

    @extend_schema(operation_id="site_retrieve", responses=reply(SiteState))
    def list(self, request: Request) -> Response:
        site = Site.get()
        return Response({"installation": site.installation, "frozen": site.frozen})

    @extend_schema(request=Freezing, responses=reply(SiteState))
    @action(["POST"], detail=False)
    def freeze(self, request: Request) -> Response:
        actions.freeze(self.parsed(Freezing)["reason"], actor=self.user)
        return self.list(request)

    @extend_schema(request=None, responses=reply(SiteState))
    @action(["POST"], detail=False)
    def thaw(self, request: Request) -> Response:
        actions.freeze("", actor=self.user)
        return self.list(request)
