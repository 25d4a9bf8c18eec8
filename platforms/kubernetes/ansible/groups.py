"""Hosts and groups, whichever format they came from, and Ansible's rules for whose variable wins."""

import re
import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import product
from math import prod
from typing import NamedTuple

from core.hostlist import MAX_NAME_LENGTH, MAX_NAMES
from platforms.kubernetes.ansible.values import read_labels
from platforms.kubernetes.syntax import Malformed

VARIABLE = "k8s_labels"
PRIORITY = "ansible_group_priority"
MAX_MENTIONS = 4 * MAX_NAMES  # a host may be listed in several groups
MAX_PROBLEMS = 20

MISSPELT = re.compile(r"k8s[-_]?labels?", re.IGNORECASE)
RANGE = re.compile(r"\[([0-9]{0,9}|[a-zA-Z]):([0-9]{1,9}|[a-zA-Z])(?::([1-9][0-9]{0,8}))?\]")
PORT = re.compile(r"((?:[^:\[\]]|\[[^\]]*\])++):[0-9]+")


class InventoryError(ValueError):
    """The file can't be used. Each line of the message names a line of the file."""


class Host(NamedTuple):
    labels: dict[str, str]
    line: int  # where its labels are set or, if it has none, where the host is listed


class Setting(NamedTuple):
    """A raw `k8s_labels` value, parsed only if a host uses it. Values replace each other, never merge."""

    value: object
    line: int


@dataclass
class Holder:
    """A host or a group."""

    line: int
    parents: set[str] = field(default_factory=set)
    labels: Setting | None = None
    priority: int = 1

    def update(self, variables: Mapping[str, object], line: int) -> None:
        for name in variables.keys() - {VARIABLE}:
            if MISSPELT.fullmatch(name):  # a typo would read as "no labels" and remove the host's
                raise Malformed(f"{name} would be ignored. Write {VARIABLE}.")
        if VARIABLE in variables:
            self.labels = Setting(variables[VARIABLE], line)
        if PRIORITY in variables:
            if not (number := re.match(r"-?[0-9]{1,9}\b", str(variables[PRIORITY]).strip("'\""))):
                raise Malformed(f"{PRIORITY} must be a whole number.")
            self.priority = int(number[0])


# (rank, labels) of a group. The rank is its depth, priority and name.
Offer = tuple[tuple[int, int, str], Setting | None]


class Inventory:
    def __init__(self) -> None:
        self.hosts: dict[str, Holder] = {}
        self.groups = {"all": Holder(0), "ungrouped": Holder(0, {"all"})}
        self.mentions = 0

    def group(self, name: str, line: int) -> Holder:
        return self.groups.setdefault(name, Holder(line, {"all"}))

    def add_hosts(self, pattern: str, group: str, line: int) -> list[Holder]:
        names = _expand(pattern)
        hosts = [self.hosts.setdefault(name, Holder(line)) for name in names]
        self.mentions += len(names)
        if len(self.hosts) > MAX_NAMES or self.mentions > MAX_MENTIONS:
            raise Malformed(f"The inventory has more than {MAX_NAMES:,} hosts.")
        for host in hosts:
            host.parents |= {group} - {"all", "ungrouped"}
        return hosts

    def resolve(self) -> dict[str, Host]:
        inherited = self._inherited()
        hosts: dict[str, Host] = {}
        problems: dict[int, str] = {}
        for name, holder in self.hosts.items():
            offers = (inherited[group] for group in holder.parents or ["ungrouped"])
            setting = holder.labels or _strongest(offers)[1] or Setting({}, holder.line)
            try:
                host = Host(read_labels(setting.value, name), setting.line)
                # The kubelet lower-cases the host name to get the Node's name.
                if hosts.setdefault(name.lower(), host).labels != host.labels:
                    raise Malformed(f"{name} is listed twice, with different capitals and labels.")
            except Malformed as error:
                problems.setdefault(setting.line, f"Line {setting.line}: {error}")
                if len(problems) == MAX_PROBLEMS:
                    break
        if problems:
            raise InventoryError("\n".join(problems[line] for line in sorted(problems)))
        return hosts

    def _inherited(self) -> dict[str, Offer]:
        """The labels each group gives its hosts. Depth wins, then priority, then the later name."""
        try:
            order = list(
                TopologicalSorter({n: group.parents for n, group in self.groups.items()}).static_order()
            )
        except CycleError as error:
            circle = error.args[1]
            line = max(self.groups[name].line for name in circle)
            raise InventoryError(f"Line {line}: groups contain each other: {' > '.join(circle)}.") from None
        depths: dict[str, int] = {}
        offers: dict[str, Offer] = {}
        for name in order:
            group = self.groups[name]
            depths[name] = 1 + max((depths[parent] for parent in group.parents), default=0)
            own = ((depths[name], group.priority, name), group.labels)
            offers[name] = own if group.labels else _strongest(offers[p] for p in group.parents)
        return offers


def _strongest(offers: Iterable[Offer]) -> Offer:
    return max(offers, key=lambda offer: offer[0], default=((0, 0, ""), None))


def _expand(pattern: str) -> list[str]:
    if len(pattern) > 2 * MAX_NAME_LENGTH:
        raise Malformed(f"“{pattern[:40]}…” is too long for a host name.")
    if port := PORT.fullmatch(pattern):
        pattern = port[1]
    parts = RANGE.split(pattern)
    texts = parts[::4]
    if not pattern or not re.fullmatch(r"[\w.:-]*", "".join(texts)) or pattern.endswith(":"):
        raise Malformed(f"“{pattern[:80]}” is not a host name, nor a range such as worker[01:40].")
    ranges = [_range(*bounds) for bounds in zip(parts[1::4], parts[2::4], parts[3::4], strict=True)]
    if prod(len(items) for items, _ in ranges) > MAX_NAMES:
        raise Malformed(f"“{pattern[:80]}” stands for more than {MAX_NAMES:,} hosts.")
    choices = [
        [str(item).zfill(width) + text for item in items]
        for (items, width), text in zip(ranges, texts[1:], strict=True)
    ]
    return ["".join(pieces) for pieces in product(texts[:1], *choices)]


def _range(first: str, last: str, step: str | None) -> tuple[Sequence[int | str], int]:
    """The items, and the width to pad them to."""
    first, stride = first or "0", int(step or 1)
    width = len(first) if first.startswith("0") and len(first) > 1 else 0
    items: Sequence[int | str] = ()
    if first.isalpha() and last.isalpha():
        items = string.ascii_letters[string.ascii_letters.index(first) : string.ascii_letters.index(last) + 1]
    elif first.isdigit() and last.isdigit() and width in (0, len(last)):
        items = range(int(first), int(last) + 1)
    if not items:
        raise Malformed(
            f"The range [{first}:{last}] runs backwards, or its two ends are written differently."
        )
    return items[::stride], width
