"""The installer's manifests, uploaded and handed back patched. Nothing of them is stored."""

import io
import zipfile
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header

from core import pages
from core.errors import Conflict
from core.models import Record
from platforms.openstack import installer, placement
from tenants import access


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class Manifests(forms.Form):
    manifests = forms.Field(
        widget=FilesInput({"accept": ".yaml,.yml"}),
        label="MachineSet manifests",
        help_text="openshift/99_openshift-cluster-api_worker-machineset-*.yaml. Several come back zipped.",
    )

    def __init__(self, group_id: str, *args: Any) -> None:
        super().__init__(*args)
        self.group_id = group_id

    def clean_manifests(self) -> dict[str, str]:
        files: list[UploadedFile] = self.cleaned_data["manifests"]
        patched = {}
        for file in files:
            try:
                patched[str(file.name)] = installer.patch_manifest(
                    file.read(installer.MAX_SIZE + 1), self.group_id
                )
            except installer.ManifestError as error:
                raise forms.ValidationError(f"{file.name}: {error}") from error
        return patched


@pages.view
def manifests(request: pages.Visit, pk: int) -> HttpResponseBase:
    groups = access.visible(request.user, Record.objects.filter(kind="server-group", removed=False))
    group = get_object_or_404(groups, pk=pk)
    if not (group_id := placement.describe([group], request.user)[pk]["group_id"]):
        raise Conflict("The group has not been made yet.")
    form = Manifests(group_id, *((request.POST, request.FILES) if request.method == "POST" else ()))
    if form.is_valid():
        return _download(form.cleaned_data["manifests"])
    context = {"title": "Patch the installer's manifests", "group": group, "group_id": group_id, "form": form}
    return render(request, "openstack/manifests.html", context)


def _download(files: dict[str, str]) -> HttpResponse:
    if len(files) == 1:
        ((name, text),) = files.items()
        response = HttpResponse(text, content_type="application/yaml")
    else:
        name, packed = "machinesets.zip", io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for member, text in files.items():
                archive.writestr(member, text)
        response = HttpResponse(packed.getvalue(), content_type="application/zip")
    response["Content-Disposition"] = content_disposition_header(True, name) or "attachment"
    return response
