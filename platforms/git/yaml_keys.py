"""Set and remove keys in someone else's YAML file, leaving every other line as it is.

Loading and dumping the whole file, even with a round-trip library, rewraps and reindents lines, and drops
the comments that follow a replaced block. So we replace only the lines of our key, then prove that
nothing else now reads differently, as it would if other keys shared ours through an anchor.
"""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from core import yamlio
from core.yamlio import YAMLError

Keys = tuple[str, ...]
ABSENT: Any = object()
COMMENT = re.compile(r"(?:^|\s)(#.*)")


def read(text: str) -> dict[str, Any]:
    """The file's data. A value with a tag of its own, such as Ansible's `!vault`, is read without it."""
    try:
        data = yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)  # the error's own text quotes the file, secrets and all
        raise YAMLError(
            f"Line {mark.line + 1}: {getattr(error, 'problem', '')}." if mark else "It is not YAML."
        ) from None
    if not isinstance(data, dict | None):
        raise YAMLError("It is not a mapping of keys to values.")
    return data or {}


def lookup(data: object, keys: Sequence[str], default: object = ABSENT) -> Any:
    for key in keys:
        if not isinstance(data, dict) or key not in data:
            return default
        data = data[key]
    return data


def edit(text: str, changes: Mapping[Keys, object]) -> str:
    """ABSENT removes a key, and with it the parents that it leaves empty."""
    if text and not text.endswith("\n"):
        text += "\r\n" if "\r\n" in text else "\n"
    for keys, value in changes.items():
        before = read(text)
        if lookup(before, keys) == value:
            continue
        after = changed(before, keys, value)
        text = _Layout(text).rewritten(keys, after)
        try:
            intact = read(text) == after
        except YAMLError:
            intact = False
        if not intact:
            raise YAMLError(
                f"{'.'.join(keys)} shares an anchor with other keys, or is repeated. Write it out once."
            )
    return text


def changed(data: object, keys: Sequence[str], value: object) -> dict[str, Any]:
    """A copy of `data` with one value set or removed."""
    if not isinstance(data, dict | None):
        raise YAMLError(f"The value that should hold {keys[0]} is not a mapping.")
    result = dict(data or {})
    result[keys[0]] = (changed(result.get(keys[0]), keys[1:], value) or ABSENT) if keys[1:] else value
    return {key: kept for key, kept in result.items() if kept is not ABSENT}


class _Loader(yaml.CSafeLoader):
    def construct_untagged(self, node: Any) -> object:
        if isinstance(node, yaml.ScalarNode):
            return node.value
        return (
            self.construct_mapping(node)
            if isinstance(node, yaml.MappingNode)
            else self.construct_sequence(node)
        )


_Loader.add_constructor(None, _Loader.construct_untagged)  # type: ignore[arg-type]


@dataclass
class _Entry:
    """A key and its value, as a range of lines."""

    start: int
    end: int
    indent: int
    children: dict[str, "_Entry"]  # empty unless the value is a block mapping


class _Layout:
    def __init__(self, text: str) -> None:
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self.lines = text.splitlines(keepends=True)
        self.data_ends: dict[int, int] = {}  # by line: the column after which a # starts a comment
        self.end = 0
        self.events: Any = yaml.parse(text, yaml.CSafeLoader)
        self.root = _Entry(len(self.lines), len(self.lines), 0, {})
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                children = self._walk(event)
                if self.end and event.start_mark:
                    self.root = _Entry(event.start_mark.line, self.end, 0, children)

    def rewritten(self, keys: Keys, data: dict[str, Any]) -> str:
        """The text with the smallest entry that holds `keys` written again from `data`."""
        parent = self.root
        if not parent.children:
            return self._replace(parent, data)
        for key in keys:
            sibling = next(iter(parent.children.values()))
            entry = parent.children.get(key) or _Entry(parent.end, parent.end, sibling.indent, {})
            keys = keys[1:]
            if key not in data or not entry.children or not keys:
                break
            parent, data = entry, data[key]
        return self._replace(entry, {key: data[key]} if key in data else {})

    def _replace(self, entry: _Entry, data: dict[str, Any]) -> str:
        """Comments among the old lines move above the new ones."""
        found = (
            COMMENT.search(self.lines[n][self.data_ends.get(n, 0) :]) for n in range(entry.start, entry.end)
        )
        comments = "".join(f"{comment[1].rstrip()}\n" for comment in found if comment)
        block = textwrap.indent(comments + (yamlio.dump(data) if data else ""), " " * entry.indent)
        return "".join(
            [*self.lines[: entry.start], block.replace("\n", self.newline), *self.lines[entry.end :]]
        )

    def _walk(self, event: object) -> dict[str, _Entry]:
        """Consume the value that starts with `event`, and return its entries if it is a block mapping."""
        if not isinstance(event, yaml.CollectionStartEvent):
            self._note(event)
            return {}
        entries = {}
        while not isinstance(item := next(self.events), yaml.CollectionEndEvent):
            self._walk(item)
            if isinstance(event, yaml.MappingStartEvent):
                children = self._walk(next(self.events))
                entry = _Entry(item.start_mark.line, self.end, item.start_mark.column, children)
                entries[getattr(item, "value", "")] = entry
        if event.flow_style:
            self._note(item)
            return {}
        return entries

    def _note(self, event: Any) -> None:
        start, end = event.start_mark, event.end_mark
        if start.index == end.index:  # a value that was left out
            return
        for line in range(start.line, end.line):
            self.data_ends[line] = len(self.lines[line])
        self.data_ends[end.line] = end.column
        self.end = end.line + 1 if end.column else end.line
