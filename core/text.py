"""Small pieces of wording that messages share."""

from collections.abc import Iterable
from datetime import UTC, datetime

from core import hostlist


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def stamp(moment: datetime) -> str:
    """A time in UTC, for stored text, where the viewer's time zone is unknown."""
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def brief(names: Iterable[str], most: int = 300) -> str:
    """Names folded into ranges, cut short when even that is long."""
    names = list(names)
    folded = hostlist.fold(names)
    return folded if len(folded) <= most else f"{folded[:most]}… ({len(names):,} in all)"
