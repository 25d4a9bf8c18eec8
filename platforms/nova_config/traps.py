"""Values that Helm renders without complaint, and that then break a cloud or silently do nothing."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from core import hostlist
from nodes.pci import names
from platforms.nova_config import rules
from platforms.nova_config.chart import (
    HOSTNAME,
    OVERRIDES,
    Entry,
    Labels,
    Release,
    lines_of,
    options_of,
    settings,
)
from platforms.nova_config.helm import Values, mapping, printed
from platforms.nova_config.options import REPEATABLE, SCHEDULER_SECTIONS
from platforms.nova_config.rollout import has_stable_secret

MANY_HOSTS = 10
OBJECT_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)


@dataclass(frozen=True)
class Finding:
    level: Literal["error", "warning", "note"]
    where: str
    message: str

    def __str__(self) -> str:
        return f"{self.level}: {self.where}: {self.message}"


@dataclass(frozen=True)
class ComputeNode:
    name: str
    labels: Labels = field(default_factory=dict)
    cpus: int | None = None


def findings(release: Release, nodes: Sequence[ComputeNode]) -> list[Finding]:
    found = [*_layout(release), *_scheduling(release), *_merged(release, nodes), *_coverage(release, nodes)]
    found += _values("base", mapping(release.base, "nova"))
    for entry in (*release.hosts, *release.labels):
        found += [
            *_selector(entry),
            *_values(str(entry), mapping(entry.conf, "nova")),
            *_override(release, entry),
        ]
    return sorted(dict.fromkeys(found), key=lambda finding: ("error", "warning", "note").index(finding.level))


def errors(release: Release, nodes: Sequence[ComputeNode]) -> list[Finding]:
    return [finding for finding in findings(release, nodes) if finding.level == "error"]


def replaced_lists(files: Sequence[tuple[str, Values]]) -> Iterator[Finding]:
    """`files` are names and values, in Helm's order."""
    for kind in ("hosts", "labels"):
        lists = [
            (name, found[kind]) for name, values in files if kind in (found := mapping(values, *OVERRIDES))
        ]
        for name, entries in lists[:-1]:
            if entries and entries != lists[-1][1]:
                message = (
                    f"Its {kind} list is replaced by that of {lists[-1][0]}: Helm does not append lists."
                )
                yield Finding("warning", name, message)


def _layout(release: Release) -> Iterator[Finding]:
    path = ".".join(OVERRIDES)
    if release.values.get("overrides"):
        yield Finding(
            "error", "overrides", f"The nova chart ignores top-level overrides. Move them to {path}."
        )
    for key in mapping(release.values, *OVERRIDES[:-1]).keys() - {OVERRIDES[-1]}:
        yield Finding("error", f"conf.overrides.{key}", "The chart ignores this key. Spell it nova_compute.")
    for kind, items in mapping(release.values, *OVERRIDES).items():
        if kind not in ("hosts", "labels"):
            yield Finding("error", f"{path}.{kind}", "The chart ignores this key. It reads hosts and labels.")
        elif items and items != release.items(kind):
            yield Finding(
                "error", f"{path}.{kind}", "The nova chart takes a list of entries here, not a map."
            )
        for item in release.items(kind):
            selectors = [item.get("name")] if kind == "hosts" else mapping(item, "label").get("values")
            if (
                not selectors
                or not isinstance(selectors, list)
                or not all(isinstance(each, str) for each in selectors)
            ):
                yield Finding(
                    "error",
                    f"{path}.{kind}",
                    "Each entry needs a name, or a label's key and list of values, as quoted text.",
                )
            if "nova" in item or not isinstance(item.get("conf"), dict):
                yield Finding("error", f"{path}.{kind}", "An entry's options go under conf.nova.")
    if release.strands_default:
        message = "With empty hosts and labels, the default DaemonSet matches no node. Leave the key out."
        yield Finding("error", path, message)
    for name, count in Counter(map(str, release.hosts)).items():
        if count > 1:
            yield Finding("error", name, "The host is repeated, which gives duplicate DaemonSet names.")
    if len(release.hosts) > MANY_HOSTS:
        message = f"{len(release.hosts)} host entries make Helm slow. Use a label with a value a profile."
        yield Finding("warning", path, message)
    elif release.hosts:
        message = "Adding or removing a host entry renames, so recreates, the default and label DaemonSets."
        yield Finding("note", path, message)
    if not has_stable_secret(release):
        message = "It is not set in these values. Without it, every upgrade restarts all of Nova."
        yield Finding("note", "endpoints.oslo_cache.auth.memcache_secret_key", message)


def _selector(entry: Entry) -> Iterator[Finding]:
    name = f"{entry.daemonset}0badcafe"
    if not OBJECT_NAME.fullmatch(name):
        fix = (
            "Its 20th character must not be a dot: use a label"
            if entry.is_host
            else "Use a key with no prefix or slash"
        )
        message = f"The DaemonSet would be called {entry.daemonset}HASH, which is not a legal name. {fix}."
        yield Finding("error", str(entry), message)
    elif len(name) > 63:
        message = f"The chart does not cut a long label key: the DaemonSet's name has {len(name)} characters."
        yield Finding("warning", str(entry), message)
    for value in entry.values:
        if not LABEL_VALUE.fullmatch(value):
            yield Finding("error", str(entry), f"{value} is not a legal label value. Is it a placeholder?")


def _values(where: str, nova: Values) -> Iterator[Finding]:
    for section, name, value in settings(nova):
        if problem := _value_problem(value, repeatable=(section, name) in REPEATABLE):
            yield Finding("error", where, f"[{section}] {name}: {problem}")
        elif value is None:
            message = "null drops the option, but a chart from before May 2026 writes a placeholder instead."
            yield Finding("note", where, f"[{section}] {name}: {message}")


def _value_problem(value: object, *, repeatable: bool) -> str | None:
    items = value.get("values") if isinstance(value, dict) else value
    items = items if isinstance(items, list) else [items]
    if isinstance(value, dict) and value.get("type", "multistring") not in ("multistring", "csv"):
        return "the chart writes nothing for this type. Use multistring or csv."
    if any("\n" in line.rstrip() or "\r" in line.rstrip() for line in lines_of(value)):
        return "a newline in a value injects further options into nova.conf."
    if any(isinstance(item, dict | list) for item in items) or (
        isinstance(value, dict) and "values" not in value
    ):
        return "the chart does not turn a mapping into JSON. Write it as quoted text."
    for number in (item for item in items if isinstance(item, int | float) and "e+" in printed(item)):
        return f"Helm writes this with an exponent, {printed(number)}, which Nova rejects. Quote it."
    if repeatable and len(items) > len(lines_of(value)) > 0:
        return "a plain list is joined with commas, which Nova rejects. Use type: multistring."
    return None


def _override(release: Release, entry: Entry) -> Iterator[Finding]:
    base, merged, where = release.options(release.default), release.options(entry), str(entry)
    for section in SCHEDULER_SECTIONS:
        if mapping(entry.conf, "nova", section):
            yield Finding(
                "warning",
                where,
                f"[{section}] in an override never reaches the scheduler. Put it in the base.",
            )
    for name in rules.aliases(merged).keys() - rules.aliases(base).keys():
        yield Finding("warning", where, f"The alias {name} is not in the base, so the API does not know it.")
    for name in ("alias", "device_spec"):
        if lost := set(rules.lines(base, "pci", name)) - set(rules.lines(merged, "pci", name)):
            message = (
                f"Its [pci] {name} replaces the base's and does not add to it. These nodes lose {min(lost)}."
            )
            yield Finding("warning", where, message)
    if rules.reports_pci(base) and not rules.reports_pci(merged):
        yield Finding(
            "warning", where, "Once a host has run with report_in_placement, it can't be turned off."
        )


def _scheduling(release: Release) -> Iterator[Finding]:
    base = release.options(release.default)
    filters = rules.enabled_filters(base)
    if set(rules.lines(base, "filter_scheduler", "available_filters")) <= {
        "nova.scheduler.filters.all_filters"
    }:
        for name in (name for name in filters if name not in rules.FILTERS):
            yield Finding(
                "warning", "base", f"{name} is not one of current Nova's filters: the scheduler won't start."
            )
    if rules.aliases(base) and "PciPassthroughFilter" not in filters:
        yield Finding(
            "warning", "base", "Without PciPassthroughFilter, servers go to hosts that lack their devices."
        )
    halves = {
        "AggregateMultiTenancyIsolation": "AggregateMultiTenancyIsolation" in filters,
        "limit_tenants_to_placement_aggregate": rules.is_on(
            base, "scheduler", "limit_tenants_to_placement_aggregate"
        ),
    }
    if missing := [name for name, present in halves.items() if not present]:
        yield Finding("note", "base", f"Tenant isolation both ways needs {' and '.join(missing)}.")
    if rules.reports_pci(base):
        yield Finding("note", "base", "report_in_placement can't be turned off again, and rules out devname.")
    for name, alternatives in rules.aliases(base).items():
        if alternatives[0].get("device_type") == "type-PCI":
            yield Finding(
                "note", "base", f"The alias {name} misses cards that can do SR-IOV: those are type-PF."
            )
        if len(alternatives) > 1:
            models = (
                names.device_name(line.get("vendor_id", "").lower(), line.get("product_id", "").lower())
                for line in alternatives
            )
            message = (
                f"The alias {name} means any of {'; '.join(models)}. Several lines rule out pci_in_placement."
            )
            yield Finding("note", "base", message)


def _merged(release: Release, nodes: Sequence[ComputeNode]) -> Iterator[Finding]:
    """Check each DaemonSet's merged options against Nova's rules, on its node with the fewest CPUs."""
    running: dict[Entry | None, list[ComputeNode]] = {}
    for node in nodes:
        running.setdefault(release.entry(node.labels), []).append(node)
    in_base = rules.problems(release.options(release.default))
    yield from (Finding("error", "base", problem) for problem in in_base)
    for entry in (release.default, *release.hosts, *release.labels):
        members = running.get(entry, [])
        where = f"{entry} (on {hostlist.fold([node.name for node in members])})" if members else str(entry)
        cpus = min((node.cpus for node in members if node.cpus), default=None)
        for problem in rules.problems(release.options(entry), cpus):
            if problem not in in_base:
                yield Finding("error", where, problem)


def _coverage(release: Release, nodes: Sequence[ComputeNode]) -> Iterator[Finding]:
    """Overrides that miss the nodes that they were meant for."""
    matched: set[Entry] = set()
    affected: dict[str, list[str]] = {}
    key, value = release.compute_label
    for node in nodes:
        matching = release.matching(node.labels)
        matched.update(matching)
        if matching and node.labels.get(key) != value:
            affected.setdefault(f"No compute pod runs without the label {key}={value}.", []).append(node.name)
        for loser in matching[1:]:
            kept = options_of(mapping(matching[0].conf, "nova"))
            lost = [
                name
                for section, name, _ in settings(mapping(loser.conf, "nova"))
                if name not in kept.get(section, ())
            ]
            if lost:
                message = (
                    f"Only {matching[0]} applies: overrides never stack, so {loser} loses {', '.join(lost)}."
                )
                affected.setdefault(message, []).append(node.name)
    yield from (Finding("warning", hostlist.fold(members), message) for message, members in affected.items())
    hostnames = {node.name: node.labels.get(HOSTNAME) for node in nodes}
    for entry in (entry for entry in (*release.hosts, *release.labels) if nodes and entry not in matched):
        if entry.is_host:
            actual = f" That node's is {hostnames[entry.values[0]]}." if entry.values[0] in hostnames else ""
            yield Finding("warning", str(entry), f"It matches no node's {HOSTNAME} label.{actual}")
        else:
            yield Finding("note", str(entry), "No node has this label.")
