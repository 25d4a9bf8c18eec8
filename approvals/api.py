from typing import TypedDict

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request as Call
from rest_framework.response import Response

from approvals import actions, drift, history, policy, visibility
from approvals.models import Request
from approvals.openapi import Changes
from approvals.record_lists import Records
from approvals.shapes import Plan
from core.api import ListingEndpoint, reply
from core.fields import Flag, Text
from core.listing import Listing, Row, listings
from core.specs import Spec
from sync import status
from sync.api import RecordEndpoint
from sync.shapes import Reason


class Filed(TypedDict):
    request: int
    state: str


class Preview(TypedDict):
    plan: Plan


class Versions(TypedDict):
    results: list[history.Version]


FILED = {201: reply(Filed)}
REQUEST = {"$ref": "#/components/schemas/RequestsDetail"}
EVENTS = {"type": "array", "items": {"$ref": "#/components/schemas/EventsRow"}}
TIMELINE = {200: {"type": "object", "properties": {"results": EVENTS}, "required": ["results"]}}


def filed_reply(request: Request) -> Response:
    return Response({"request": request.pk, "state": request.state}, status=201)


class Explaining(Spec):
    reason = Text(max_length=4000, allow_blank=True, default="")


class Editing(Explaining):
    changes = Changes(help_text="Specs, each with its `kind`.")


class Filing(Editing):
    approve = Flag(default=False, help_text="An admin approves their own request at once.")
    confirm = Text(allow_blank=True, default="")


class Approving(Spec):
    digest = Text(help_text="The digest of the plan that you reviewed.")
    confirm = Text(allow_blank=True, allow_null=True, default="", help_text="The plan's `confirm`.")


class Comment(Spec):
    text = Text(max_length=4000)


class Modes(serializers.Serializer):
    dry_run = Flag(default=False, help_text="Answer with the plan, and store nothing.")


class RequestEndpoint(ListingEndpoint):
    lists = ("requests",)
    details = {"plan": Plan, "approvals": list[str], "reasons": list[Reason], "awaited": list[str]}

    def row(self, pk: int) -> Row:
        row, request = super().row(pk), Request.objects.defer("specs").get(pk=pk)
        return row | {
            "plan": visibility.plan_for(request, self.user) | {"outdated": visibility.outdated(request)},
            "approvals": list(
                request.approvals.filter(digest=request.plan["digest"]).values_list(
                    "approver__username", flat=True
                )
            ),
            "reasons": status.reasons(visibility.records_for(request, self.user)),
            "awaited": policy.still_awaited(request),
        }

    @extend_schema(
        request=Filing,
        responses={200: reply(Preview), 201: REQUEST},
        parameters=[Modes, OpenApiParameter("Idempotency-Key", location="header")],
    )
    def create(self, request: Call) -> Response:
        given = self.parsed(Filing)
        if Modes().run_validation(request.query_params)["dry_run"]:
            return Response({"plan": actions.preview(given["changes"], actor=self.user)})
        key = Text(max_length=200, allow_blank=True)
        filed = actions.file(
            given["changes"],
            given["reason"],
            actor=self.user,
            approve_now=given["approve"],
            confirm=given["confirm"],
            idempotency_key=key.run_validation(request.headers.get("Idempotency-Key", "")),
        )
        return Response(self.row(self.found(filed.pk).pk), status=201)

    @extend_schema(request=Editing)
    def update(self, request: Call, pk: int) -> Response:
        found, given = self.found(pk), self.parsed(Editing)
        actions.edit(found, given["changes"], given["reason"] or found.reason, actor=self.user)
        return self.retrieve(request, pk)

    @extend_schema(request=Approving)
    @action(["POST"], detail=True)
    def approve(self, request: Call, pk: int) -> Response:
        found, given = self.found(pk), self.parsed(Approving)
        actions.approve(found, given["digest"], actor=self.user, confirm=given["confirm"])
        return self.retrieve(request, pk)

    @extend_schema(request=Explaining)
    @action(["POST"], detail=True)
    def reject(self, request: Call, pk: int) -> Response:
        actions.reject(self.found(pk), self.parsed(Explaining)["reason"], actor=self.user)
        return self.retrieve(request, pk)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def withdraw(self, request: Call, pk: int) -> Response:
        actions.withdraw(self.found(pk), actor=self.user)
        return self.retrieve(request, pk)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def refresh(self, request: Call, pk: int) -> Response:
        actions.refresh(self.found(pk), actor=self.user)
        return self.retrieve(request, pk)

    @extend_schema(request=None, responses=FILED)
    @action(["POST"], detail=True)
    def undo(self, request: Call, pk: int) -> Response:
        return filed_reply(history.undo(self.found(pk), actor=self.user))

    @extend_schema(request=Comment, responses=TIMELINE)
    @action(["POST"], detail=True)
    def comment(self, request: Call, pk: int) -> Response:
        actions.comment(self.found(pk), self.parsed(Comment)["text"], actor=self.user)
        return self.timeline(request, pk)

    @extend_schema(responses=TIMELINE)
    @action(["GET"], detail=True)
    def timeline(self, request: Call, pk: int) -> Response:
        events = visibility.timeline(self.found(pk), self.user)
        return Response({"results": listings["events"].rows(events, self.user, {})})


class RecordActions(RecordEndpoint):
    @classmethod
    def applies_to(cls, listing: Listing) -> bool:
        return isinstance(listing, Records)

    @extend_schema(request=None, responses=FILED)
    @action(["POST"], detail=True, url_path="accept-drift")
    def accept_drift(self, request: Call, pk: int) -> Response:
        return filed_reply(drift.accept(self.found(pk), actor=self.user))

    @extend_schema(responses=reply(Versions))
    @action(["GET"], detail=True)
    def versions(self, request: Call, pk: int) -> Response:
        return Response({"results": history.versions(self.found(pk), self.user)})
