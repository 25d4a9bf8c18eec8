"""Paths and rights of the Kubernetes API. Unlike the client, this is cheap to import."""

from typing import Any, NamedTuple
from urllib.parse import quote

Object = dict[str, Any]

NODES = "/api/v1/nodes"


def api_path(api_version: str, plural: str, namespace: str = "", name: str = "") -> str:
    """The path of a collection or, with a name, of one object."""
    root = "apis" if "/" in api_version else "api"
    parts = [*(("namespaces", namespace) if namespace else ()), plural, *((name,) if name else ())]
    return "/".join(["", root, api_version, *(quote(part, safe="") for part in parts)])


class Right(NamedTuple):
    verb: str
    resource: str  # as kubectl spells it: "nodes", "pods/eviction", "daemonsets.apps"
    name: str = ""
    namespace: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, [*self[:3], self.namespace and f"in {self.namespace}"]))
