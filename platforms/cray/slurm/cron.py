"""Cron lines, as the database operator and Kubernetes read them."""

import re
from typing import Any

MACROS = {"@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"}
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]
FIELDS: list[tuple[str, range, list[str]]] = [
    ("minute", range(60), []),
    ("hour", range(24), []),
    ("day of the month", range(1, 32), []),
    ("month", range(1, 13), MONTHS),
    ("day of the week", range(7), DAYS),
]
TERM = re.compile(r"(?:[*?]|(\w{1,3})(?:-(\w{1,3}))?)(?:/0*[1-9]\d?)?", re.ASCII)


def cron_line(line: Any) -> str:
    if str(line) in MACROS:
        return line
    words = line.lower().split() if isinstance(line, str) else []
    if len(words) != len(FIELDS):
        raise ValueError('Give a cron line of five fields, such as "10 21 * * *".')
    for word, (field, numbers, names) in zip(words, FIELDS, strict=True):
        known = dict(zip(names, numbers, strict=False)) | {
            f"{n:0{width}}": n for n in numbers for width in (1, 2)
        }
        if not all(is_valid(term, known) for term in word.split(",")):
            raise ValueError(f"The {field} goes from {numbers[0]} to {numbers[-1]}, so it can't be {word}.")
    return " ".join(line.split())


def is_valid(term: str, known: dict[str, int]) -> bool:
    if not (match := TERM.fullmatch(term)):
        return False
    ends = [known.get(end, -1) for end in match.groups() if end]
    return -1 not in ends and ends == sorted(ends)
