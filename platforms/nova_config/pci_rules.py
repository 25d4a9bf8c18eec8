"""Nova's rules for `[pci] alias` and `[pci] device_spec`. Each function raises ValueError with the reason."""

import json
import re
from collections.abc import Iterable
from typing import Any

DEVICE_TYPES = ("type-PCI", "type-PF", "type-VF")
NUMA_POLICIES = ("required", "preferred", "legacy", "socket")
TRUE, FALSE = ("1", "t", "true", "on", "y", "yes"), ("0", "f", "false", "off", "n", "no")
BOOLEAN = ("true or false", f"(?i){'|'.join(TRUE + FALSE)}")
ID = ("four hex digits, without 0x", "[0-9a-fA-F]{4}")
TEXT = ("text", ".*")
ALIAS_KEYS = {
    "name": ("1 to 256 characters", ".{1,256}"),
    "vendor_id": ID,
    "product_id": ID,
    "device_type": (" or ".join(DEVICE_TYPES), "|".join(DEVICE_TYPES)),
    "numa_policy": (" or ".join(NUMA_POLICIES), "|".join(NUMA_POLICIES)),
    "capability_type": ("pci", "pci"),
    "resource_class": TEXT,
    "traits": TEXT,
    "live_migratable": BOOLEAN,
}
SELECTORS = ("address", "vendor_id", "product_id", "devname")
BOOLEAN_TAGS = ("trusted", "remote_managed", "managed", "live_migratable", "one_time_use")
TAGS = ("physical_network", "resource_class", "traits", "dev_type", "device_type", *BOOLEAN_TAGS)
ADDRESS_PARTS = {"domain": 0xFFFF, "bus": 0xFF, "slot": 0x1F, "function": 7}

Alias = dict[str, str]
DeviceSpec = dict[str, Any]


def read_alias(line: str) -> Alias:
    alias = _json(line)
    if not isinstance(alias, dict):
        raise ValueError("each line must be one JSON object, never a list")
    for key, value in ({"name": None} | alias).items():
        if key not in ALIAS_KEYS:
            raise ValueError(f"Nova refuses the key {key}. It takes {', '.join(ALIAS_KEYS)}")
        _require(key, value, *ALIAS_KEYS[key])
    return alias | {"name": alias["name"].strip()}


def check_alternatives(aliases: list[Alias], *, in_placement: bool) -> None:
    """For the lines that share a name. `in_placement` is `[filter_scheduler] pci_in_placement`."""
    for alias in aliases:
        if not (alias.keys() >= {"vendor_id", "product_id"} or (in_placement and "resource_class" in alias)):
            raise ValueError(
                "it needs both vendor_id and product_id, or resource_class with pci_in_placement"
            )
    if len(aliases) == 1:
        return
    if in_placement:
        raise ValueError("with pci_in_placement an alias has one line. Give its devices one resource_class")
    if len({alias.get("numa_policy", "legacy") for alias in aliases}) > 1:
        raise ValueError("its lines must agree on numa_policy")
    if {alias.get("device_type") for alias in aliases} != {aliases[0].get("device_type", "")}:
        raise ValueError("its lines must all state the same device_type")


def read_device_specs(line: str) -> list[DeviceSpec]:
    found = _json(line)
    specs = found if isinstance(found, list) else [found]
    for spec in specs:
        if not isinstance(spec, dict):
            raise ValueError("it must be a JSON object, or a list of them")
        if spec.get("address") and spec.get("devname"):
            raise ValueError("address and devname can't be used together")
        for key in ("vendor_id", "product_id"):
            _hex(key, spec.get(key, "*"), 0xFFFF)
        for tag in spec.keys() & {"managed", "live_migratable", "one_time_use"}:
            _require(tag, str(spec[tag]), *BOOLEAN)
        _address_patterns(spec.get("address"))
    return specs


def check_intent(spec: DeviceSpec) -> None:
    """Reject specs that Nova accepts but that match any device, even the boot disk's controller."""
    if unknown := sorted(spec.keys() - {*SELECTORS, *TAGS}):
        raise ValueError(f"Nova takes the unknown key {unknown[0]} for a tag, so it matches any device")
    address = spec.get("address")
    if isinstance(address, dict) and (unknown := sorted(address.keys() - ADDRESS_PARTS.keys())):
        raise ValueError(f"Nova ignores {unknown[0]} in an address, so it matches any device")
    anywhere = all(pattern.pattern == ".*" for pattern in _address_patterns(address))
    if anywhere and all(spec.get(key) in (None, "", "*") for key in SELECTORS[1:]):
        raise ValueError("it names no address, vendor, product or devname, so it matches any device")


def offers(specs: Iterable[DeviceSpec], address: str, vendor: str, product: str) -> bool:
    """Whether Nova would pass this device through. A `devname` can be resolved only on the host."""
    parts = re.split("[:.]", address)
    return any(
        "devname" not in spec
        and _hex("", spec.get("vendor_id", "*"), 0xFFFF) in ("*", vendor)
        and _hex("", spec.get("product_id", "*"), 0xFFFF) in ("*", product)
        and all(map(re.Pattern.match, _address_patterns(spec.get("address")), parts))
        for spec in specs
    )


def _json(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        raise ValueError("it is not one JSON value" if line else "an empty value is an error") from None


def _require(key: str, value: object, description: str, pattern: str) -> None:
    if not isinstance(value, str) or not re.fullmatch(pattern, value):
        raise ValueError(f"{key} must be {description}, in quotes")


def _hex(part: str, text: object, highest: int) -> str:
    """The number zero-padded as Linux writes it, or `*`."""
    if text == "*":
        return "*"
    if (
        not isinstance(text, str)
        or not re.fullmatch(" *(0x)?[0-9a-fA-F]+ *", text)
        or int(text, 16) > highest
    ):
        raise ValueError(f"{part} must be a hex number up to {highest:x}, in quotes")
    return f"{int(text, 16):0{len(f'{highest:x}')}x}"


def _address_patterns(address: object) -> list[re.Pattern[str]]:
    """One pattern each for domain, bus, slot and function."""
    if isinstance(address, dict):
        try:
            return [re.compile(address.get(part, ".*")) for part in ADDRESS_PARTS]
        except (re.error, TypeError, OverflowError, RecursionError):
            raise ValueError("each part of an address object must be a regular expression") from None
    if not isinstance(address, str | None):
        raise ValueError("address must be text such as 0000:3f:00.0, or an object of regular expressions")
    location, _, function = (address or "").partition(".")
    parts = [*["*"] * (2 - location.count(":")), *location.split(":"), function]
    if len(parts) > len(ADDRESS_PARTS):
        raise ValueError("address must be domain:bus:slot.function")
    limits = zip(ADDRESS_PARTS.items(), parts, strict=True)
    globs = (_hex(f"the address's {part}", text.strip() or "*", highest) for (part, highest), text in limits)
    return [re.compile(".*" if glob == "*" else f"{glob}$") for glob in globs]
