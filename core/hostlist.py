"""Lists of host names with ranges, as Slurm writes them: `worker[1-40],x3000c0s19b[1,3]n0`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any, NamedTuple

MAX_NAMES = 250_000
MAX_NAME_LENGTH = 253
MAX_TEXT_LENGTH = 16_000_000

TOKEN = re.compile(r"(?P<pattern>(?:[^\s,\[\]]++|\[[^\[\]]*+\])++)|[\[\]]")
BRACKETS = re.compile(r"\[([^\]]*)\]")
SPAN = re.compile(r"([0-9]{1,18})(?:\s*-\s*([0-9]{1,18}))?")
NUMBER = re.compile(r"([0-9]{1,18})")


class HostlistError(ValueError):
    """The text is not a list of names. The message is for whoever typed it."""


class Span(NamedTuple):
    numbers: range
    width: int


def expand(text: str) -> list[str]:
    """Every name once, in the order written. Commas, spaces and line ends separate patterns."""
    if len(text) > MAX_TEXT_LENGTH:
        raise HostlistError(f"The list is longer than {MAX_TEXT_LENGTH:,} characters.")
    if text.count(",") > 2 * MAX_NAMES:
        raise HostlistError(f"The list has more than {MAX_NAMES:,} names.")
    names: list[str] = []
    for token in TOKEN.finditer(text):
        try:
            if not token["pattern"]:
                raise HostlistError(f"a “{token[0]}” has no partner")
            names += _names(token[0], room=MAX_NAMES - len(names))
        except HostlistError as error:
            line = text.count("\n", 0, token.start()) + 1
            raise HostlistError(f"Line {line}: {error}.") from None
    return list(dict.fromkeys(names))


def _names(pattern: str, room: int) -> Iterator[str]:
    parts = BRACKETS.split(pattern, maxsplit=MAX_NAME_LENGTH)
    texts = parts[::2]
    brackets = [[_span(item) for item in inside.split(",")] for inside in parts[1::2]]
    digits = sum(max(max(span.width, len(str(span.numbers[-1]))) for span in spans) for spans in brackets)
    if sum(map(len, texts)) + digits > MAX_NAME_LENGTH:
        raise HostlistError(f"“{pattern[:40]}…” is longer than {MAX_NAME_LENGTH} characters")
    if not all(map(str.isprintable, texts)):
        raise HostlistError(f"{pattern!r} has an invisible character")
    if prod(sum(len(span.numbers) for span in spans) for spans in brackets) > room:
        raise HostlistError(f"“{pattern[:40]}” takes the list past {MAX_NAMES:,} names")
    choices = [
        [str(number).zfill(span.width) + text for span in spans for number in span.numbers]
        for spans, text in zip(brackets, texts[1:], strict=True)
    ]
    return map("".join, product(texts[:1], *choices))


def _span(item: str) -> Span:
    match = SPAN.fullmatch(item.strip())
    if not match:
        raise HostlistError(f"{item[:40]!r} in brackets is not a number or a range such as 1-40")
    first, last = match[1], match[2] or match[1]
    if int(first) > int(last):
        raise HostlistError(f"the range {first}-{last} runs backwards")
    if last.startswith("0") and len(last) != len(first):
        raise HostlistError(f"the two ends of {first}-{last} are padded differently")
    return Span(range(int(first), int(last) + 1), len(first))


def fold(names: Iterable[str]) -> str:
    """A short text that expands to exactly these names."""
    return _fold(frozenset(names))


@lru_cache(maxsize=2)  # a plan folds the same set of nodes many times
def _fold(names: frozenset[str]) -> str:
    families: dict[tuple[str, ...], set[tuple[str, ...]]] = defaultdict(set)
    for name in names:
        parts = NUMBER.split(name)
        families[tuple(parts[::2])].add(tuple(parts[1::2]))
    patterns = []
    for texts, rows in families.items():
        for position in reversed(range(len(texts) - 1)):
            rows = _merge(rows, position)
        patterns += ["".join(map(str.__add__, texts, (*row, ""))) for row in rows]
    return ",".join(sorted(patterns, key=lambda pattern: (natural_key(pattern.replace("[", "")), pattern)))


def _merge(rows: set[tuple[str, ...]], position: int) -> set[tuple[str, ...]]:
    """Join the rows that differ only in the number at `position`."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[:position], row[position + 1 :]].append(row[position])
    return {(*before, _bracket(numbers), *after) for (before, after), numbers in groups.items()}


def _bracket(numbers: list[str]) -> str:
    if len(numbers) == 1:
        return numbers[0]
    runs: list[list[str]] = []
    for number in sorted(numbers, key=lambda number: (len(number), number)):
        if runs and number == str(int(runs[-1][1]) + 1).zfill(len(runs[-1][0])):
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return "[" + ",".join(first if first == last else f"{first}-{last}" for first, last in runs) + "]"


def natural_key(name: str) -> tuple[str | int, ...]:
    """Sorts `worker2` before `worker10`."""
    parts: list[Any] = NUMBER.split(name)
    parts[1::2] = map(int, parts[1::2])
    return tuple(parts)
