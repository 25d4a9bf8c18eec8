"""Spec fields whose values end up in nova.conf."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Unpack

from core.errors import Invalid
from core.fields import Given, MapOf, Text, TextOptions
from core.specs import Values
from nodes.pci.specs import PciId
from platforms.nova_config import options, pci_rules

OPTION_KEY = re.compile(r"([A-Za-z][\w:-]{0,99})\.([A-Za-z]\w{0,99})(\.[0-9]{1,4})?", re.ASCII)


class Line(Text):
    """What follows `option =` in nova.conf."""

    def __init__(self, check: Callable[[str], object] | None = None, **more: Unpack[TextOptions]) -> None:
        super().__init__(check, **more | {"max_length": 20_000})

    def to_internal_value(self, data: Given) -> str:
        text = super().to_internal_value(str(data).lower() if isinstance(data, bool) else data)
        if not text.isprintable():
            raise Invalid("Write it on one line: a newline would add options of its own to nova.conf.")
        return text


class DeviceSpecLine(Line):
    def to_internal_value(self, data: Given) -> str:
        line = super().to_internal_value(
            json.dumps(data, default=str) if isinstance(data, dict | list) else data
        )
        try:
            for spec in pci_rules.read_device_specs(line):
                pci_rules.check_intent(spec)
        except ValueError as error:
            raise Invalid(f"Not a safe device spec: {error}.") from error
        return line


class DeviceModel(PciId):
    def to_internal_value(self, data: Given) -> str:
        vendor, colon, product = str(data).strip("[] ").partition(":")
        if not colon:
            raise Invalid("Give the vendor and product ids as lspci -nn prints them: 10de:2330.")
        return f"{super().to_internal_value(vendor)}:{super().to_internal_value(product)}"


class OptionMap(MapOf[str]):
    """Lines by `section.option`. Sections may also be nested, as they are in Helm values."""

    def __init__(self, help_text: str) -> None:
        super().__init__(Line(allow_blank=True), required=False, help_text=help_text)

    def to_internal_value(self, data: Given) -> dict[str, str]:
        keyed = super().to_internal_value(_flattened(data) if isinstance(data, Mapping) else data)
        for key, line in keyed.items():
            if not (parts := OPTION_KEY.fullmatch(key)):
                raise Invalid({key: ["Name an option with its section: DEFAULT.reserved_host_memory_mb."]})
            if parts[1] not in ("DEFAULT", parts[1].lower()) or parts[1] == "default":
                raise Invalid({key: ["Sections are in lower case, but for DEFAULT."]})
            if parts[3] and parts.group(1, 2) not in options.REPEATABLE:
                raise Invalid({key: ["Nova reads one line of this option. Separate its items with commas."]})
            if options.is_secret(parts[2], [line]):
                raise Invalid({key: ["Tenantry stores no secrets. Keep this in your own base values."]})
        return keyed


def _flattened(data: Mapping[object, Given]) -> Values:
    flat: Values = {}
    for key, value in data.items():
        for name, lines in value.items() if isinstance(value, Mapping) else [("", value)]:
            path = f"{key}.{name}" if name else str(key)
            numbered = enumerate(lines, 1) if isinstance(lines, list) else None
            flat |= {f"{path}.{number}": line for number, line in numbered} if numbered else {path: lines}
    return flat
