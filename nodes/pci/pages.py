from core import pages
from core.models import User
from core.pages import Context
from nodes.models import Node
from nodes.pci import iommu


@pages.panel("pci/devices.html", "node", order=40)
def devices(node: Node, user: User) -> Context | None:
    """A server can have a hundred devices, so collapse all but GPUs and passthrough devices."""
    found = list(node.pci_devices.order_by("address"))
    if not found and not user.is_admin:
        return None
    rows = [
        {"device": device, "shared": device.passthrough and iommu.companions(device, found)}
        for device in found
    ]
    notable = [row for row, device in zip(rows, found, strict=True) if device.is_gpu or device.passthrough]
    others = [row for row in rows if row not in notable]
    return {"node": node, "notable": notable, "others": others, "listing": iommu.LISTING}
