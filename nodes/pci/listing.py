"""Read what people paste: lspci's output in its usual forms, and listings of IOMMU groups."""

import re
from collections import defaultdict
from typing import Any

MAX_CHARACTERS = 5_000_000  # `lspci -vvv` of a large server is about a fifth of this
MAX_LINE = 1_000

HEX = "[0-9a-f]"
ADDRESS = rf"(?:{HEX}{{4,8}}:)?{HEX}{{2}}:[01]{HEX}\.[0-7]"
GROUP = r"(?:IOMMU )?group:? (?P<group>\d{1,6})\b:?"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


DECORATION = _pattern(r"\x1b\[[\d;]*[mK]|^[\s>\ufeff]+")  # grep's colours, and quoting
FULL_ADDRESS = _pattern(ADDRESS)
DEVICE = _pattern(rf"(?:{GROUP} )?(?P<address>{ADDRESS})(?: (?P<rest>.*))?")
CLASS = rf"(?P<device_class>{HEX}{{4}})"
IDS = rf"(?P<vendor>{HEX}{{4}}):(?P<product>{HEX}{{4}})"
NAMED = _pattern(rf"[^\[]*\[{CLASS}\]: (?P<name>.*?) ?\[{IDS}\]")
NUMERIC = _pattern(rf"{CLASS}: {IDS}\b")
HEADING = _pattern(GROUP)
IN_SYSFS = _pattern(rf"iommu_groups/(?P<group>\d{{1,6}})/devices/(?P<address>{ADDRESS})")
IN_DMESG = _pattern(rf"(?P<address>{ADDRESS}): Adding to iommu group (?P<group>\d{{1,6}})\b")
PREFIXED = _pattern(rf"(?!slot:|device:)(\w[\w.\[\],-]{{0,250}}): (?:{ADDRESS} |/sys/kernel/iommu_groups/)")
PROMPT = _pattern(r"(?:\(\S+\) )?\[?[\w.-]+@(?P<host>[\w.-]+)[^$#%]{0,200}[$#%](?P<command>.*)")
MACHINE_READABLE = _pattern(rf"Slot: {ADDRESS}")
DETAILS = {
    "iommu_group": _pattern(r"(?:^IOMMU group:|^Flags:.* IOMMU group) (\d{1,6})\b"),
    "numa_node": _pattern(r"(?:^NUMA node:|^Flags:.* NUMA node) (\d{1,4})\b"),
}
DRIVER = _pattern(r"Kernel driver in use: ([\w-]{1,64})")
CAPABILITY = _pattern(r"Capabilities: \[")

Device = dict[str, Any]


class ListingError(ValueError):
    pass


def full_address(text: str) -> str:
    """`3F:00.0` as `0000:3f:00.0`."""
    address = text.strip().lower()
    if not FULL_ADDRESS.fullmatch(address):
        raise ValueError(f"{text!r} is not a PCI address, such as 3f:00.0 or 0000:3f:00.0.")
    return address if address.count(":") == 2 else f"0000:{address}"


def read_listings(text: str) -> dict[str, list[Device]]:
    """Devices, each with its address and only those facts that the text states.

    Keyed by host when a shell prompt or a pdsh or clush prefix names one, otherwise by "".
    """
    if len(text) > MAX_CHARACTERS:
        raise ListingError(f"The listing is over {MAX_CHARACTERS:,} characters. Give fewer nodes at a time.")
    lines = [" ".join(DECORATION.sub("", line[:MAX_LINE]).split()) for line in text.splitlines()]
    prefixes = {match[1] for line in lines if (match := PREFIXED.match(line))}
    readers: dict[str, _Reader] = defaultdict(_Reader)
    host = ""
    for number, line in enumerate(lines, 1):
        prefix, _, rest = line.partition(":")
        if prefix in prefixes:
            host, line = prefix, rest.strip()
        elif prompt := PROMPT.match(line):
            host = "" if re.search(r"ssh|clush|pdsh|kubectl|ansible", prompt["command"]) else prompt["host"]
        try:
            readers[host].read(line)
        except ListingError as error:
            raise ListingError(f"Line {number}: {error}") from None
    if not (
        found := {host: list(reader.devices.values()) for host, reader in readers.items() if reader.devices}
    ):
        raise ListingError(
            "No PCI device found. Give the output of `lspci -Dnnvk`, or a list of IOMMU groups."
        )
    if "" in found and len(found) > 1:
        raise ListingError("Only part of the listing names its node. Give one node's listing at a time.")
    return found


class _Reader:
    def __init__(self) -> None:
        self.devices: dict[str, Device] = {}
        self.current: Device | None = None  # the device that detail lines are about
        self.heading: str | None = None  # the IOMMU group that devices are being listed under

    def read(self, line: str) -> None:
        if members := [*IN_SYSFS.finditer(line), *IN_DMESG.finditer(line)]:
            for member in members:
                self.note(member["address"], {"iommu_group": int(member["group"])})
            self.current = None
        elif device := DEVICE.fullmatch(line):
            group = device["group"] or self.heading
            facts = _identity(device["rest"] or "", grouped=bool(group))
            self.current = self.note(
                device["address"], facts | ({"iommu_group": int(group)} if group else {})
            )
        elif MACHINE_READABLE.match(line):
            raise ListingError("this is the form of `lspci -m`. Give the output of `lspci -Dnnvk`.")
        elif (heading := HEADING.fullmatch(line)) and not line.lower().startswith("iommu group:"):
            self.heading, self.current = heading["group"], None
        elif line == "--" or re.search(r"(^|[$#%] )(sudo )?lspci\b", line):  # grep's gap, or a new command
            self.heading = self.current = None
        elif self.current is not None:
            self.detail(self.current, line)

    def note(self, address: str, facts: Device) -> Device:
        address = full_address(address)
        device = self.devices.setdefault(address, {"address": address})
        for fact in ("vendor", "product", "iommu_group"):
            if fact in facts and device.get(fact, facts[fact]) != facts[fact]:
                raise ListingError(
                    f"{address} was listed above with another {fact}. Give one node's listing at a time."
                )
        device.update(facts)
        return device

    def detail(self, device: Device, line: str) -> None:
        for fact, pattern in DETAILS.items():
            if found := pattern.search(line):
                device[fact] = int(found[1])
        if driver := DRIVER.match(line):
            device["driver"] = driver[1]
        if CAPABILITY.match(line):  # SR-IOV shows only in capabilities, which only root sees
            if "SR-IOV" in line:
                device["sriov"] = "pf"
            device.setdefault("sriov", "none")


def _identity(description: str, *, grouped: bool) -> Device:
    found = NAMED.match(description) or NUMERIC.match(description)
    if not found:
        if grouped:
            return {}
        raise ListingError(
            "the device has no [vendor:product] ids. Run lspci with -nn, and don't wrap its lines."
        )
    facts = {fact: value if fact == "name" else value.lower() for fact, value in found.groupdict().items()}
    if re.search(r"Virtual Function|\bVF\b", facts.get("name", "")):
        facts["sriov"] = "vf"
    return facts
