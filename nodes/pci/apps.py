from django.apps import AppConfig


class PciConfig(AppConfig):
    name = "nodes.pci"

    def ready(self) -> None:
        from approvals.importing import importers
        from core.kinds import kinds
        from core.listing import listings
        from core.pages import ui
        from core.registry import hooks
        from nodes.pci import pages
        from nodes.pci.importers import DEVICES, LSPCI
        from nodes.pci.kinds import DeviceHooks, DeviceKind
        from nodes.pci.listings import Devices

        kinds.add(DeviceKind())
        listings.add(Devices())
        importers.add(LSPCI, DEVICES)
        hooks.add(DeviceHooks())
        ui.add(pages)
