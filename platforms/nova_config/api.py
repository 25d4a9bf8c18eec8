from django.http import Http404, HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import ListingEndpoint, reply
from platforms.nova_config import report


class DeploymentActions(ListingEndpoint):
    lists = ("nova-deployments",)

    @extend_schema(responses={(200, "application/yaml"): str})
    @action(["GET"], detail=True)
    def values(self, request: Request, pk: int) -> HttpResponse:
        """Our keys as a Helm values file, to be given after the site's own."""
        return report.values_file(self.found(pk))


class NodeActions(ListingEndpoint):
    lists = ("nodes",)

    @extend_schema(responses=reply(report.NodeSettings))
    @action(["GET"], detail=True)
    def nova(self, request: Request, pk: int) -> Response:
        """The node's approved Nova options, and where each comes from. For approvers."""
        if not self.user.is_approver or (found := report.of_node(self.found(pk))) is None:
            raise Http404
        return Response(found)
