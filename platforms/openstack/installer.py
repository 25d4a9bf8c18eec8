"""Putting OpenShift's workers in a server group before the cluster is installed."""

import io
from functools import reduce
from operator import getitem
from typing import Any

from ruamel.yaml import YAML, RoundTripRepresenter, SafeRepresenter, YAMLError

from core import yamlio

PROVIDER_SPEC = ("spec", "template", "spec", "providerSpec", "value")
MAX_SIZE = 256 * 1024  # the installer's are under 2 KiB


class ManifestError(ValueError):
    """The message is for whoever uploaded the file."""


class _Representer(RoundTripRepresenter):
    """Writes `null` as the installer does, where ruamel would leave a blank."""


_Representer.add_representer(type(None), SafeRepresenter.represent_none)


def patch_manifest(data: bytes, group_id: str) -> str:
    """The file with each MachineSet in the server group. Comments, order and other documents stay."""
    if len(data) > MAX_SIZE:
        raise ManifestError(f"The file is larger than {MAX_SIZE // 1024} KiB, so it is not a MachineSet.")
    editor = YAML()
    editor.Representer, editor.preserve_quotes, editor.width = _Representer, True, MAX_SIZE
    try:
        yamlio.load_all(data)  # for its limits and messages
        documents = [document for document in editor.load_all(data) if document]
    except (yamlio.YAMLError, YAMLError) as error:
        raise ManifestError(str(error)) from error
    machine_sets = [each for document in documents for each in _objects(document) if _is(each, "MachineSet")]
    if not machine_sets:
        raise ManifestError(
            "It has no MachineSet. Upload openshift/99_openshift-cluster-api_worker-machineset-*.yaml."
        )
    for machine_set in machine_sets:
        provider = provider_spec(machine_set)
        if provider is None:
            raise ManifestError("A MachineSet in it is not for OpenStack.")
        provider.pop("serverGroupName", None)  # it would have to match the id; names aren't unique
        provider["serverGroupID"] = group_id
    patched = io.StringIO()
    editor.dump_all(documents, patched)
    return patched.getvalue().replace("\r\n", "\n")


def provider_spec(machine_set: dict[str, Any]) -> dict[str, Any] | None:
    """The part of a MachineSet that describes its OpenStack servers, if it has one."""
    try:
        provider = reduce(getitem, PROVIDER_SPEC, machine_set)
    except (KeyError, TypeError):
        return None
    return provider if _is(provider, "OpenstackProviderSpec") else None


def install_config_lines(policy: str) -> str:
    """From OpenShift 4.10 on, the installer makes a group of its own with this policy."""
    return yamlio.dump(
        {"compute": [{"name": "worker", "platform": {"openstack": {"serverGroupPolicy": policy}}}]}
    )


def _objects(document: Any) -> list[Any]:
    items = document.get("items") if _is(document, "List") else None
    return items if isinstance(items, list) else [document]


def _is(value: object, kind: str) -> bool:
    return isinstance(value, dict) and value.get("kind") == kind
