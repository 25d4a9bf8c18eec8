from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import ListingEndpoint
from portal.notify.models import Delivery


class DeliveryActions(ListingEndpoint):
    lists = ("deliveries",)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def resend(self, request: Request, pk: int) -> Response:
        Delivery.resend([self.found(pk).pk])
        return self.retrieve(request, pk)
