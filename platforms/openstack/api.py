from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import ListingEndpoint
from core.errors import Conflict, Invalid
from core.fields import Text
from core.specs import Spec
from platforms.openstack import installer


class Manifest(Spec):
    manifest = Text(trim_whitespace=False, help_text="The text of a MachineSet's file.")


class InstallConfig(Spec):
    lines = Text(help_text="For install-config.yaml of OpenShift 4.10 and later.")


class ServerGroupActions(ListingEndpoint):
    lists = ("server-groups",)

    @extend_schema(request=Manifest, responses=Manifest)
    @action(["POST"], detail=True, url_path="patch-manifest")
    def patch_manifest(self, request: Request, pk: int) -> Response:
        if not (group_id := self.row(pk)["group_id"]):
            raise Conflict("The group has not been made yet.")
        try:
            patched = installer.patch_manifest(self.parsed(Manifest)["manifest"].encode(), group_id)
        except installer.ManifestError as error:
            raise Invalid({"manifest": [str(error)]}) from error
        return Response({"manifest": patched})

    @extend_schema(responses=InstallConfig)
    @action(["GET"], detail=True, url_path="install-config")
    def install_config(self, request: Request, pk: int) -> Response:
        return Response({"lines": installer.install_config_lines(self.row(pk)["policy"])})
