from django.db.models import QuerySet

from core.listing import Column, Filter, Listing, Params, Row, listings
from core.models import User
from core.pages import Link, ListPage, admins, approvers
from nodes.pci import names
from nodes.pci.models import Device


class Devices(Listing):
    name, title = "pci-devices", "PCI devices"
    columns = (
        Column("id", int),
        Column("node", source="node__name"),
        Column("node_id", int),
        Column("address"),
        Column("name"),
        Column("vendor"),
        Column("product"),
        Column("device_class"),
        Column("iommu_group", int),
        Column("numa_node", int),
        Column("sriov"),
        Column("driver"),
        Column("passthrough", bool),
    )
    filters = (
        Filter("node", "node__name"),
        Filter("vendor", "vendor__iexact"),
        Filter("product", "product__iexact"),
        Filter("device_class", "device_class__istartswith"),
        Filter(
            "passthrough",
            lambda rows, value, user: rows.filter(passthrough=value == "true"),
            ("true", "false"),
        ),
    )
    searched = ("node__name", "address", "name", "product")
    ordering = "node"
    page = ListPage(
        who=approvers,
        hidden=("node_id", "driver"),
        row_route="node",
        row_id="node_id",
        empty="Import the output of lspci, or a spreadsheet.",
        buttons=[Link("Import lspci", "import", args=("lspci",), who=admins)],
    )

    def visible(self, user: User) -> QuerySet:
        return Device.objects.filter(node__in=listings["nodes"].visible(user))

    def complete(self, rows: list[Row], user: User, params: Params) -> None:
        for row in rows:
            row["name"] = names.device_name(row["vendor"], row["product"], row["name"])
