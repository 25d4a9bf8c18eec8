"""An IOMMU group goes to one server as a whole, so a device should be alone in its group."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from core.text import brief
from nodes.pci import selection
from nodes.pci.models import BRIDGES, Device

LISTING = "sudo lspci -Dnnvk; find /sys/kernel/iommu_groups -type l"


def companions(device: Device, on_node: Iterable[Device]) -> list[Device]:
    """The others in its group. Bridges don't count: VFIO lets the host keep them."""
    return [
        other
        for other in on_node
        if device.iommu_group is not None
        and other.iommu_group == device.iommu_group
        and other.address != device.address
        and not other.device_class.startswith(BRIDGES)
    ]


def shared_groups(devices: Collection[Device], node_names: Mapping[int, str]) -> list[str]:
    """Warnings for the devices that share an IOMMU group. Nodes with the same problem share a warning."""
    on_node = selection.by_node({device.node_id for device in devices})
    nodes = defaultdict(list)
    for device in devices:
        if others := companions(device, on_node[device.node_id].values()):
            nodes[device.address, "; ".join(map(str, others[:5]))].append(node_names[device.node_id])
    return [
        f"On {brief(names)}, {address} shares its IOMMU group with {others}. The host must give up the whole "
        "group to vfio-pci, and only one server at a time can use it."
        for (address, others), names in sorted(nodes.items())
    ]
