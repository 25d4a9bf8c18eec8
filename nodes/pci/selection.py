"""Resolves the node names in a spec to nodes and their devices."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from core.bulk import among
from core.errors import Invalid
from core.text import brief
from nodes import node_kind
from nodes.models import Node
from nodes.pci.models import Device


def by_node(node_ids: Collection[int]) -> dict[int, dict[str, Device]]:
    """Each node's devices, by address."""
    found: dict[int, dict[str, Device]] = defaultdict(dict)
    for device in among(Device.objects.order_by("address"), "node", node_ids):
        found[device.node_id][device.address] = device
    return found


class Selection:
    """Looks up all the nodes that a request names at once."""

    def __init__(self, names: Iterable[str]) -> None:
        self.found = node_kind.find(set(names))
        self.devices = by_node({node.pk for nodes in self.found.values() for node in nodes})

    def nodes(self, names: list[str]) -> list[Node]:
        if unknown := [name for name in names if not self.found.get(name)]:
            raise Invalid(
                {"nodes": [f"There is no node named {brief(unknown)}. Connect its target, or import it."]}
            )
        for name in (name for name in names if self.found[name][1:]):
            message = (
                f"Several nodes are named {name}. Link them if they are one machine, or say {name}@TARGET."
            )
            raise Invalid({"nodes": [message]})
        return list(dict.fromkeys(self.found[name][0] for name in names))

    def at(self, names: list[str], address: str) -> list[Device]:
        nodes = (node for name in names for node in self.found.get(name, ()))
        return [self.devices[node.pk][address] for node in nodes if address in self.devices[node.pk]]
