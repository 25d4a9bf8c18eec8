"""Models OpenStack-Helm's nova chart: which options each node gets, and from which DaemonSet."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from platforms.nova_config.helm import Values, mapping, merge, printed

HOSTNAME = "kubernetes.io/hostname"
OVERRIDES = ("conf", "overrides", "nova_compute")
SECTION = re.compile(r"\[(.+)\]")
ASSIGNMENT = re.compile(r"([^\s#;=:][^=:]*)[=:](.*)")

Labels = Mapping[str, str]
Options = dict[str, dict[str, list[str]]]  # section -> option -> its lines in nova.conf


@dataclass(frozen=True, eq=False)
class Entry:
    """One DaemonSet: a host override, a label override or, with no key, the default."""

    key: str = ""
    values: tuple[str, ...] = ()
    conf: Values = field(default_factory=dict)
    is_host: bool = False

    def __str__(self) -> str:
        if self.is_host:
            return f"host {self.values[0]}"
        return f"label {self.key}={'|'.join(self.values)}" if self.key else "base"

    def matches(self, labels: Labels) -> bool:
        return labels.get(self.key) in self.values

    @property
    def selector(self) -> tuple[str, tuple[str, ...]]:
        return self.key, self.values

    @property
    def daemonset(self) -> str:
        """The DaemonSet's name, without the node affinity hash that the chart appends."""
        name = self.values[0][:20] if self.is_host else self.key or "default"
        return f"nova-compute-{name}-".lower().replace("_", "-")


@dataclass(frozen=True)
class Option:
    section: str
    name: str
    lines: list[str]
    source: str


class Release:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.base = {key: value for key, value in mapping(values, "conf").items() if key != "overrides"}
        self.default = Entry()
        self.hosts = [
            Entry(HOSTNAME, (printed(item.get("name", "")),), mapping(item, "conf"), is_host=True)
            for item in self.items("hosts")
        ]
        self.labels = [
            Entry(printed(label.get("key", "")), tuple(_each(label.get("values"))), mapping(item, "conf"))
            for item in self.items("labels")
            for label in [mapping(item, "label")]
        ]
        self._options: dict[Entry, Options] = {}

    def items(self, kind: str) -> list[Values]:
        items = mapping(self.values, *OVERRIDES).get(kind)
        return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []

    @cached_property
    def compute_label(self) -> tuple[str, str]:
        selector = mapping(self.values, "labels", "agent", "compute")
        key = selector.get("node_selector_key", "openstack-compute-node")
        return printed(key), printed(selector.get("node_selector_value", "enabled"))

    @cached_property
    def strands_default(self) -> bool:
        """Whether `nova_compute` is present but empty, which makes the default DaemonSet match no node."""
        return OVERRIDES[-1] in mapping(self.values, *OVERRIDES[:-1]) and not self.hosts and not self.labels

    def matching(self, labels: Labels) -> list[Entry]:
        """The overrides that match, by precedence. Only the first one applies."""
        return [entry for entry in (*self.hosts, *reversed(self.labels)) if entry.matches(labels)]

    def entry(self, labels: Labels) -> Entry | None:
        """None if no compute pod runs on a node with these labels."""
        key, value = self.compute_label
        if labels.get(key) != value or self.strands_default:
            return None
        return next(iter(self.matching(labels)), self.default)

    def conf(self, entry: Entry) -> Values:
        return merge(self.base, entry.conf)

    def options(self, entry: Entry) -> Options:
        if entry not in self._options:
            self._options[entry] = options_of(mapping(self.conf(entry), "nova"))
        return self._options[entry]

    def explained(self, entry: Entry) -> list[Option]:
        own = options_of(mapping(entry.conf, "nova"))
        return [
            Option(section, name, lines, str(entry if name in own.get(section, ()) else self.default))
            for section, options in self.options(entry).items()
            for name, lines in options.items()
        ]

    def affinity(self, entry: Entry) -> list[object]:
        """What the hash in a DaemonSet's name covers: its own selector, and those that outrank it."""
        if entry.is_host:
            return [entry.selector]
        if entry is self.default:
            return [other.selector for other in (*self.hosts, *self.labels)]
        return ["in", *(other.selector for other in (*self.labels[self.labels.index(entry) :], *self.hosts))]


def options_of(nova: Values) -> Options:
    """Write nova.conf as the chart does and read it back, so that a line break in a value takes effect."""
    options: Options = {}
    section = ""
    for line in "\n".join(_nova_conf(nova)).splitlines():
        if heading := SECTION.fullmatch(line):
            section = heading[1]
        elif assignment := ASSIGNMENT.fullmatch(line):
            lines = options.setdefault(section, {}).setdefault(assignment[1].strip(), [])
            lines.append(assignment[2].strip())
        elif line[:1].isspace() and line.strip() and options:
            lines[-1] += f"\n{line.strip()}"
    return options


def lines_of(value: Any) -> list[str]:
    """What follows `option =`, once for each line that the chart writes."""
    match value:
        case {"type": "multistring"}:
            return _each(value.get("values"))
        case {"type": "csv"}:
            return [",".join(_each(value.get("values")))]
        case list():
            return [",".join(_each(value))]
        case None | dict():
            return []
    return [printed(value)]


def settings(nova: Values) -> Iterator[tuple[str, str, Any]]:
    """Section, option and value, in the chart's order."""
    for section in sorted(nova):
        for name, value in sorted(mapping(nova, section).items()):
            yield section, name, value


def _nova_conf(nova: Values) -> Iterator[str]:
    for section, name, value in settings(nova):
        yield f"[{section}]"
        yield from (f"{name} = {line}" for line in lines_of(value))


def _each(values: object) -> list[str]:
    return [printed(value) for value in values] if isinstance(values, list) else []
