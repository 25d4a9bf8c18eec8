"""Options in their three forms: a spec's `section.option` keys, nova.conf's lines, and the chart's values."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from platforms.nova_config.chart import Options
from platforms.nova_config.helm import Values

SCHEDULER_SECTIONS = ("filter_scheduler", "scheduler")
REPEATABLE = {
    ("pci", "alias"),
    ("pci", "device_spec"),
    ("pci", "passthrough_whitelist"),
    ("DEFAULT", "virt_mkfs"),
    ("DEFAULT", "reserved_huge_pages"),
    ("filter_scheduler", "available_filters"),
    ("oslo_messaging_notifications", "driver"),
}
# Options that have a field of their own in a profile and a host exception.
FIELDS = {
    "cpu_shared_set": ("compute", "cpu_shared_set"),
    "cpu_dedicated_set": ("compute", "cpu_dedicated_set"),
    "reserved_host_cpus": ("DEFAULT", "reserved_host_cpus"),
    "device_specs": ("pci", "device_spec"),
}
SECRET_NAME = re.compile(r"(password|passphrase|secret|(^|_)(token|key|connection|transport_url))$", re.I)
SECRET_VALUE = re.compile(r"://[^/@\s]*:[^/@\s]*@")


def each(options: Options) -> Iterator[tuple[str, str, list[str]]]:
    for section, named in options.items():
        for name, lines in named.items():
            yield section, name, lines


def gathered(settings: Any) -> Options:
    """The reverse of `each`."""
    options: Options = {}
    for section, name, lines in settings:
        options.setdefault(section, {})[name] = lines
    return options


def is_secret(name: str, lines: list[str]) -> bool:
    named = SECRET_NAME.search(name)
    return any(
        (named and line.lower() not in ("true", "false")) or SECRET_VALUE.search(line) for line in lines
    )


def bears_on_placement(section: str, name: str) -> bool:
    """Whether an option affects placement. We read no other base options: they include passwords."""
    resource = section == "DEFAULT" and re.search("^reserved_|_allocation_ratio$|^vcpu_pin_set$", name)
    return bool(resource) or section in ("pci", "compute", *SCHEDULER_SECTIONS)


def of_spec(spec: Values) -> Options:
    """The options that a spec sets. One that it unsets has no lines."""
    options: Options = {}
    keyed = spec.get("options", {})
    for key in sorted(keyed, key=lambda key: (len(key), key)):  # so that line 2 comes before line 10
        section, name, *_ = key.split(".")
        options.setdefault(section, {}).setdefault(name, []).append(keyed[key])
    for field, (section, name) in FIELDS.items():
        if spec.get(field, []) != []:
            lines = spec[field] if isinstance(spec[field], list) else [str(spec[field])]
            options.setdefault(section, {})[name] = lines
    for section, name in (key.split(".") for key in spec.get("unset", ())):
        options.setdefault(section, {})[name] = []
    return options


def keyed(options: Options) -> dict[str, str]:
    """As a spec's `options`. The lines of an option that has several are numbered: `pci.alias.1`."""
    return {
        f"{section}.{name}.{number}" if lines[1:] else f"{section}.{name}": line
        for section, name, lines in each(options)
        for number, line in enumerate(lines, 1)
    }


def chart_value(lines: list[str]) -> Any:
    """Text or a multistring. Unlike null, an empty multistring drops the option in every chart version."""
    return lines[0] if len(lines) == 1 else {"type": "multistring", "values": lines}


def chart_values(options: Options) -> Values:
    return gathered((section, name, chart_value(lines)) for section, name, lines in sorted(each(options)))


def meaning(lines: list[str]) -> list[str]:
    """Normalise lines for comparison, ignoring their order and JSON formatting."""

    def canonical(line: str) -> str:
        with suppress(ValueError, RecursionError):
            line = json.dumps(json.loads(line), sort_keys=True) if line.startswith(("{", "[")) else line
        return line.strip()

    return sorted(map(canonical, lines))


def alias_lines(spec: Values) -> list[str]:
    """One line for each device model."""
    models = [
        dict(zip(("vendor_id", "product_id"), ids.split(":"), strict=True)) for ids in spec.get("devices", ())
    ]
    keys = (
        "device_type",
        "name",
        "numa_policy",
        "resource_class",
        "traits",
        "live_migratable",
        "capability_type",
    )
    return [json.dumps(model | {key: spec[key] for key in keys if key in spec}) for model in models or [{}]]


def base_keys(options: Options) -> Values:
    """The options, keyed by their dotted paths in a values file."""
    return {f"conf.nova.{section}.{name}": chart_value(lines) for section, name, lines in each(options)}
