"""Whether Nova would start, and do what was meant, with one service's merged options."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from platforms.nova_config import pci_rules
from platforms.nova_config.chart import Options

HIGHEST_CPU = 8191  # Linux's own limit
CPU_RULE = re.compile(r"(\^?)\s*([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?")
CPU_SETS = {"cpu_shared_set": "compute", "cpu_dedicated_set": "compute", "vcpu_pin_set": "DEFAULT"}
COUNTS = ("reserved_host_cpus", "reserved_host_memory_mb", "reserved_host_disk_mb")
DEFAULT_FILTERS = (
    "ComputeFilter",
    "ComputeCapabilitiesFilter",
    "ImagePropertiesFilter",
    "ServerGroupAntiAffinityFilter",
    "ServerGroupAffinityFilter",
)
FILTERS = (
    *DEFAULT_FILTERS,
    "AggregateImagePropertiesIsolation",
    "AggregateInstanceExtraSpecsFilter",
    "AggregateIoOpsFilter",
    "AggregateMultiTenancyIsolation",
    "AggregateNumInstancesFilter",
    "AggregateTypeAffinityFilter",
    "AllHostsFilter",
    "DifferentHostFilter",
    "IoOpsFilter",
    "IsolatedHostsFilter",
    "JsonFilter",
    "MetricsFilter",
    "NUMATopologyFilter",
    "NumInstancesFilter",
    "PciPassthroughFilter",
    "SameHostFilter",
    "SimpleCIDRAffinityFilter",
)


def lines(options: Options, section: str, name: str) -> list[str]:
    return options.get(section, {}).get(name, [])


def value(options: Options, section: str, name: str) -> str:
    """The value of a single-valued option: the last line wins."""
    return "".join(lines(options, section, name)[-1:]).strip("'\"")


def is_on(options: Options, section: str, name: str) -> bool:
    return value(options, section, name).lower() in pci_rules.TRUE


def reports_pci(options: Options) -> bool:
    return is_on(options, "pci", "report_in_placement")


def enabled_filters(options: Options) -> list[str]:
    if not lines(options, "filter_scheduler", "enabled_filters"):
        return list(DEFAULT_FILTERS)
    return re.findall(r"[^,\s]+", value(options, "filter_scheduler", "enabled_filters"))


def device_spec_lines(options: Options) -> list[str]:
    return lines(options, "pci", "device_spec") + lines(options, "pci", "passthrough_whitelist")


def aliases(options: Options) -> dict[str, list[pci_rules.Alias]]:
    """The valid alias lines, by alias name."""
    named: dict[str, list[pci_rules.Alias]] = {}
    for line in lines(options, "pci", "alias"):
        with suppress(ValueError):
            alias = pci_rules.read_alias(line)
            named.setdefault(alias["name"], []).append(alias)
    return named


def device_specs(options: Options) -> list[pci_rules.DeviceSpec]:
    """The valid device specs."""
    specs = []
    for line in device_spec_lines(options):
        with suppress(ValueError):
            specs += pci_rules.read_device_specs(line)
    return specs


def cpu_set(text: str) -> set[int]:
    """Parse a set such as `0-7,^3`. Exclusions apply regardless of their position."""
    included: set[int] = set()
    excluded: set[int] = set()
    for rule in filter(None, map(str.strip, dict.fromkeys(text.split(",")))):
        found = CPU_RULE.fullmatch(rule)
        if not found or not int(found[2]) <= int(found[3] or found[2]) <= HIGHEST_CPU:
            raise ValueError(
                f"{rule} is not a CPU number, a rising range such as 0-15, or ^ and one of those"
            )
        (excluded if found[1] else included).update(range(int(found[2]), int(found[3] or found[2]) + 1))
    if not included - excluded:
        raise ValueError("it is empty: no CPU is left")
    return included - excluded


def problems(options: Options, cpus: int | None = None) -> list[str]:
    """`cpus` is how many CPUs the host has online, where that is known."""
    found: list[str] = []
    _check_aliases(options, found)
    _check_device_specs(options, found)
    _check_cpus(options, cpus, found)
    return found


@contextmanager
def _noting(found: list[str], subject: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        found.append(f"{subject[:200]}: {error}.")


def _check_aliases(options: Options, found: list[str]) -> None:
    for line in lines(options, "pci", "alias"):
        with _noting(found, f"[pci] alias = {line}"):
            pci_rules.read_alias(line)
    in_placement = is_on(options, "filter_scheduler", "pci_in_placement")
    for name, alternatives in aliases(options).items():
        with _noting(found, f"[pci] alias {name}"):
            pci_rules.check_alternatives(alternatives, in_placement=in_placement)


def _check_device_specs(options: Options, found: list[str]) -> None:
    reported = reports_pci(options)
    for line in device_spec_lines(options):
        with _noting(found, f"[pci] device_spec = {line}"):
            for spec in pci_rules.read_device_specs(line):
                pci_rules.check_intent(spec)
                if reported and "devname" in spec:
                    raise ValueError("report_in_placement rules out devname. Give the address")
                if not reported and str(spec.get("one_time_use")).lower() in pci_rules.TRUE:
                    raise ValueError("one_time_use needs report_in_placement")


def _check_cpus(options: Options, cpus: int | None, found: list[str]) -> None:
    sets = {}
    for name, section in CPU_SETS.items():
        if text := value(options, section, name):
            with _noting(found, f"[{section}] {name} = {text}"):
                sets[name] = cpu_set(text)
                if cpus and max(sets[name]) >= cpus:
                    raise ValueError(f"CPU {max(sets[name])} is not online: the host has CPUs 0-{cpus - 1}")
    for name in COUNTS:
        if (count := value(options, "DEFAULT", name)) and not count.isdecimal():
            found.append(f"[DEFAULT] {name} = {count}: it must be a count, written as a whole number.")
    if both := sets.get("cpu_shared_set", set()) & sets.get("cpu_dedicated_set", set()):
        found.append(f"cpu_shared_set and cpu_dedicated_set overlap, first at CPU {min(both)}.")
    if sets.keys() >= {"vcpu_pin_set", "cpu_dedicated_set"}:
        found.append("vcpu_pin_set can't be used with cpu_dedicated_set.")
    reserved = value(options, "DEFAULT", "reserved_host_cpus").strip("0")
    if reserved and (with_sets := sorted(sets.keys() - {"vcpu_pin_set"})):
        found.append(f"reserved_host_cpus can't be used with {with_sets[0]}. Set it to 0 and narrow the set.")
