from django.http import Http404, HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import ListingEndpoint
from platforms.kubernetes import reports
from platforms.kubernetes.proof import Verdict
from tenants import access


class NamespaceConfinement(serializers.Serializer):
    namespace = serializers.CharField()
    verdict = serializers.ChoiceField([verdict.value for verdict in Verdict])
    reason = serializers.CharField()
    plugins = serializers.ListField(child=serializers.CharField(), help_text="To switch on, if manual.")
    lines = serializers.CharField(help_text="For each pod's spec, if manual.")


class ComponentPod(serializers.Serializer):
    component = serializers.CharField()
    pod = serializers.CharField()
    node = serializers.CharField()
    on_pool = serializers.BooleanField()


class InventoryQuery(serializers.Serializer):
    syntax = serializers.ChoiceField(list(reports.WRITERS), default="ini")


class ConfinementActions(ListingEndpoint):
    lists = ("pools", "namespaces")

    @extend_schema(responses=NamespaceConfinement(many=True))
    @action(["GET"], detail=True)
    def confinement(self, request: Request, pk: int) -> Response:
        return Response(reports.confinement(self.found(pk)))


class PlacementActions(ListingEndpoint):
    lists = ("placements",)

    @extend_schema(responses=ComponentPod(many=True))
    @action(["GET"], detail=True)
    def pods(self, request: Request, pk: int) -> Response:
        return Response(reports.component_pods(self.found(pk)))


class ClusterActions(ListingEndpoint):
    lists = ("targets",)

    @extend_schema(parameters=[InventoryQuery], responses={(200, "text/plain"): str})
    @action(["GET"], detail=True)
    def inventory(self, request: Request, pk: int) -> HttpResponse:
        """The labels that Tenantry sets on a cluster's Nodes, as an Ansible inventory."""
        access.require_approver(self.user)
        if (target := self.found(pk)).type != "kubernetes":
            raise Http404
        syntax = InventoryQuery().run_validation(request.query_params)["syntax"]
        headers = {"Content-Disposition": f'attachment; filename="{target.name}.{syntax}"'}
        return HttpResponse(reports.export(target, syntax), "text/plain; charset=utf-8", headers=headers)
