from typing import TypedDict

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import ListingEndpoint, reply
from core.fields import Text
from core.specs import Spec
from portal.accounts import actions


class Offboarding(Spec):
    username = Text(max_length=150, help_text="An account's name, or that of a member with no account.")


class Offboarded(TypedDict):
    ownerless: list[str]


class UserActions(ListingEndpoint):
    lists = ("users",)

    @extend_schema(request=Offboarding, responses=reply(Offboarded))
    @action(["POST"], detail=False)
    def offboard(self, request: Request) -> Response:
        return Response({"ownerless": actions.offboard(**self.parsed(Offboarding), actor=self.user)})
