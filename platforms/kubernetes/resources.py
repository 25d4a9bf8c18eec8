"""The shared objects on which other features set single fields: Nodes and MachineSets."""

from collections.abc import Iterable

from core.wants import Fields
from platforms.kubernetes.client import Client
from platforms.kubernetes.objects import ObjectType
from platforms.kubernetes.syntax import POOL, Labels, Taint
from sync.models import Resource
from sync.types import Edit, Observed, Session, Sort

MACHINE_API = "openshift-machine-api"


def node_fields(labels: Labels, taints: Iterable[Taint] = ()) -> Fields:
    """For a want on a Node, or on a MachineSet's template."""
    fields = {f"label:{key}": value for key, value in labels.items()}
    return fields | {f"taint:{taint.key}:{taint.effect}": taint.value for taint in taints}


POOL_FIELDS = tuple(node_fields({POOL: ""}, [Taint(POOL, "")]))


class Node(ObjectType):
    name = kind = "Node"
    api_version, plural = "v1", "nodes"
    sort = Sort.SHARED
    parallel = 16

    def disruptive(self, edit: Edit) -> bool:
        return any(name.endswith(":NoExecute") and value is not None for name, value in edit.changes.items())

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        found = super().read(session, resources)
        # A Node from a pool's MachineSet starts with these fields. Hide them, or removal would restore them.
        for resource in resources:
            for name in POOL_FIELDS:
                if resource.key in found and name not in (resource.before or ()):
                    found[resource.key].fields.pop(name, None)
        return found


class MachineSet(ObjectType):
    """`label:` and `taint:` are those that its new Nodes get."""

    name = kind = "MachineSet"
    api_version, plural = "machine.openshift.io/v1beta1", "machinesets"
    sort = Sort.SHARED
    shorthands = {"label": "spec.template.spec.metadata.labels", "taint": "spec.template.spec.taints"}
