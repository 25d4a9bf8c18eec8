"""A target's change windows. Outside them, writes that disturb running work wait."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from django.utils import timezone

from core import bulk
from core.text import stamp
from sync.models import Contribution, Target
from sync.types import Edit, resource_types

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY_NUMBERS = {name: number for number, day in enumerate(DAYS) for name in (day, day[:3])}
FORM = re.compile(r"(?:([a-z][a-z, -]*) )?(\d\d?):([0-5]\d) ?- ?(\d\d?):([0-5]\d)(?: (\S+))?", re.I | re.A)
EXAMPLE = "Mon-Fri 22:00-06:00 Europe/Zurich"


class Window(NamedTuple):
    days: frozenset[int]  # the weekdays on which it opens
    opens: timedelta
    closes: timedelta  # measured from the start of the opening day, so it can exceed 24 hours
    zone: tzinfo

    def spans(self, now: datetime) -> Iterator[tuple[datetime, datetime]]:
        today = now.astimezone(self.zone).date()
        for day in (today + timedelta(days=offset) for offset in range(-1, 8)):
            if day.weekday() in self.days:
                midnight = datetime.combine(day, time(), self.zone)
                yield (midnight + self.opens).astimezone(UTC), (midnight + self.closes).astimezone(UTC)


def parse(text: str) -> Window:
    if not (match := FORM.fullmatch(" ".join(text.replace("\N{EN DASH}", "-").split()))):
        raise ValueError(f"Write a window as in: {EXAMPLE}. Days and zone may be left out.")
    days, *clock, zone = match.groups()
    opens, closes = (
        timedelta(hours=int(hour), minutes=int(minute)) for hour, minute in (clock[:2], clock[2:])
    )
    if opens >= (day := timedelta(days=1)) or closes > day:
        raise ValueError("Hours run from 00:00 to 24:00.")
    if zone and zone not in _zones():
        raise ValueError(f"{zone} is not a time zone. Name one as in: {EXAMPLE}.")
    return Window(
        frozenset(_days(days or "mon-sun")),
        opens,
        closes if closes > opens else closes + day,
        ZoneInfo(zone) if zone else timezone.get_default_timezone(),
    )


_zones = cache(available_timezones)


def _days(text: str) -> Iterator[int]:
    for part in text.lower().split(","):
        ends = [DAY_NUMBERS.get(name.strip(), -1) for name in part.split("-")]
        if -1 in ends or len(ends) > 2:
            raise ValueError(f"{part.strip()!r} is not a day or a range of days, such as Sat or Mon-Fri.")
        yield from ((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))


def next_opening(target: Target, now: datetime) -> datetime | None:
    """When the next change window opens, or None if disruptive writes are allowed now."""
    windows = map(parse, target.spec.get("change_windows", ()))
    starts = min(
        (opens for window in windows for opens, closes in window.spans(now) if now < closes), default=now
    )
    return starts if starts > now else None


def pause(target: Target, edits: list[Edit]) -> dict[int, str]:
    if not (opens := next_opening(target, timezone.now())):
        return {}
    # Taking a node out of a pool is disruptive. Unparking one (the target's own share) is not.
    parting = Contribution.objects.filter(releasing__isnull=False, record__kind="pool")
    ids = set(
        bulk.among(parting.values_list("resource", flat=True), "resource", [e.resource.pk for e in edits])
    )
    ids |= {edit.resource.pk for edit in edits if resource_types[edit.resource.type].disruptive(edit)}
    return dict.fromkeys(ids, f"Waiting for the change window of {target.name}, at {stamp(opens)}.")
