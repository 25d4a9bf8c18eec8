"""PCI devices from lspci's output and from spreadsheets."""

import re
from collections import defaultdict
from contextlib import suppress

from approvals import importing
from core import hostlist, tables
from core.errors import Invalid
from core.specs import Values
from nodes.pci import listing
from nodes.pci.selection import Selection
from nodes.platforms import platforms
from sync.models import Target

COLUMNS = {
    "nodes": ("node", "host", "hosts", "hostname"),
    "address": ("pci address", "slot", "bdf"),
    "vendor": ("vendor id",),
    "product": ("product id", "device id"),
    "device_class": ("class", "class id"),
    "name": ("description", "model"),
    "iommu_group": ("iommu",),
    "numa_node": ("numa",),
    "sriov": (),
    "driver": (),
    "passthrough": ("passed through",),
}
UNKNOWN = {"-1": "", "n/a": "", "-": ""}  # Linux writes an unknown NUMA node as -1
SPELLINGS = {"sriov": UNKNOWN | {"no": "none", "yes": "pf"}, "numa_node": UNKNOWN, "iommu_group": UNKNOWN}


def read_lspci(data: bytes, target: Target | None, options: dict[str, str]) -> importing.Imported:
    by_host = listing.read_listings(data.decode("utf-8-sig", "replace"))
    if options.get("nodes") and len(by_host) > 1:
        raise Invalid({"nodes": [f"Leave this out: the listing names its nodes, {hostlist.fold(by_host)}."]})
    if "" in by_host and not options.get("nodes"):
        raise Invalid({"nodes": ["Say which nodes this is the listing of, as in --nodes 'gpu[1-8]'."]})
    members = {host: hostlist.expand(options.get("nodes") or host) for host in by_host}
    if target:
        members = {host: [f"{name}@{target.name}" for name in names] for host, names in members.items()}
    selection = Selection(name for names in members.values() for name in names)
    alike: dict[tuple, list[str]] = defaultdict(list)
    for host, devices in by_host.items():
        selection.nodes(members[host])
        for device in devices:
            # A listing of IOMMU groups alone has no ids, so it only adds to devices that are recorded.
            named = "vendor" in device
            names = [name for name in members[host] if named or selection.at([name], device["address"])]
            alike[tuple(device.items())] += names
    specs = [
        {"kind": "pci-device", "nodes": hostlist.fold(names), **dict(facts)}
        for facts, names in alike.items()
        if names
    ]
    if not specs:
        raise ValueError("None of these addresses is recorded yet. Add the output of `lspci -Dnn`.")
    _mark_for_passthrough(specs, options.get("passthrough", ""))
    return importing.Imported(specs, [f"device {spec['address']} of {spec['nodes']}" for spec in specs])


def read_sheet(data: bytes, target: Target | None, options: dict[str, str]) -> importing.Imported:
    """An empty cell leaves the device's value unchanged."""
    rows = tables.read(data, COLUMNS, ["nodes", "address"])
    specs = []
    for _, cells in rows:
        values = {name: _cell(name, text) for name, text in cells.items()}
        specs.append({"kind": "pci-device"} | {name: value for name, value in values.items() if value})
    return importing.Imported(specs, [f"row {number}" for number, _ in rows])


def _cell(name: str, text: str) -> str:
    if name in ("vendor", "product", "device_class") and text.isdecimal():
        return text.zfill(4)  # a spreadsheet saves 0302 as 302
    return SPELLINGS[name].get(text.lower(), text.lower()) if name in SPELLINGS else text


def _mark_for_passthrough(specs: list[Values], choices: str) -> None:
    for choice in re.findall(r"[^,\s]+", choices.lower()):
        with suppress(ValueError):
            choice = listing.full_address(choice)
        chosen = [
            spec
            for spec in specs
            if choice in (spec["address"], f"{spec.get('vendor')}:{spec.get('product')}")
        ]
        if not chosen:
            raise Invalid({"passthrough": [f"The listing has no device {choice}."]})
        for spec in chosen:
            spec["passthrough"] = True


LSPCI = importing.Importer(
    "lspci",
    "PCI devices (lspci)",
    read_lspci,
    platforms,
    options={
        "nodes": "One node or identical nodes, such as gpu[1-8], unless a prompt or pdsh names them.",
        "passthrough": "Devices to pass through, by address or ids: 3f:00.0 or 10de:2330.",
    },
    pasted=True,
    target_optional=True,
)
DEVICES = importing.Importer("pci-devices", "PCI devices (CSV or xlsx)", read_sheet)
