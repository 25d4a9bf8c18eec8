"""Sets a resource's status, and its next check time, from the result of a read or a write."""

import logging
from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.timesince import timesince

from core.wants import Fields
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource, Status
from sync.shapes import Drift
from sync.types import Edit, Observed, resource_types

logger = logging.getLogger(__name__)
LOOK_EVERY = 5.0
LONGEST_BACKOFF = 20.0
PASSING = (
    Cause.ADDRESS,
    Cause.TIMEOUT,
    Cause.BUSY,
    Cause.SERVER,
    Cause.GARBLED,
    Cause.CONFLICT,
    Cause.MISSING,
)
MOST_REPAIRS = 5
MOST_UNSHOWN = 8  # writes in a row with no visible effect; about 20 seconds with backoff
# Drift that recurs within these periods counts as repeated. The longer one catches nightly jobs.
FIGHT_OVER_AN_OBJECT = timedelta(minutes=10)
FIGHT_OVER_A_FIELD = timedelta(hours=26)


def _set(resource: Resource, status: Status, message: str, again: float | None) -> None:
    resource.status, resource.message, resource.blocker = status, message, ""
    resource.due_at = None if again is None else timezone.now() + timedelta(seconds=again)


def _backoff(resource: Resource, longest: float) -> float:
    resource.attempts += 1
    return min(0.1 * 2 ** min(resource.attempts, 10), longest)


def live(resource: Resource) -> None:
    _set(resource, Status.LIVE, "", None)
    resource.since, resource.attempts, resource.final = None, 0, False


def waiting(resource: Resource, reason: str, again: float | None = None) -> None:
    now = timezone.now()
    resource.since = resource.since or now
    again = again or _backoff(resource, LOOK_EVERY)
    if (now - resource.since).total_seconds() > resource_types[resource.type].deadline(resource):
        _set(resource, Status.FAILED, f"Overdue, after {timesince(resource.since, depth=1)}. {reason}", again)
    else:
        _set(resource, Status.WAITING, reason, again)


def failed(resource: Resource, reason: str) -> None:
    _set(resource, Status.FAILED, reason, _backoff(resource, LONGEST_BACKOFF))


def unshown(resource: Resource, reason: str, *, moved: bool) -> None:
    """A write was accepted but is not visible: it was partly applied, is delayed, or was undone at once."""
    if moved or not resource.message.endswith(reason):  # only fruitless writes in a row count
        resource.attempts = 0
    if resource.attempts + 1 < MOST_UNSHOWN:
        waiting(resource, reason)
    else:
        _set(resource, Status.FAILED, f"{reason} Something else undoes it. Stop that, then retry.", None)
        resource.final = True


def blocked(resource: Resource, ref: str, reason: str) -> None:
    """Wait for another resource. There is no deadline here: the blocker has one, and wakes this resource."""
    _set(resource, Status.WAITING, reason, LONGEST_BACKOFF)
    resource.blocker, resource.since = ref, None


def paused(resource: Resource, reason: str, *, drifted: bool) -> None:
    _set(resource, Status.DRIFTED if drifted else Status.WAITING, reason, LOOK_EVERY)
    resource.since = None


def as_wanted(resource: Resource, seen: Observed) -> None:
    """Our fields match. The resource type reports whether the object is usable."""
    if seen.failure:
        failed(resource, seen.failure)
        if seen.drifted:
            resource.status = Status.DRIFTED
    elif seen.waiting:
        waiting(resource, seen.waiting)
    else:
        live(resource)


def errored(resource: Resource, error: Exception, *, writing: bool = False) -> None:
    if not isinstance(error, TargetError):
        logger.error("Syncing the %s failed", resource, exc_info=error)
        failed(resource, "A fault in Tenantry stopped this. The worker's log has the details.")
    elif error.permanent and writing:
        _set(resource, Status.FAILED, str(error), None)
        resource.final = True
    elif error.cause in PASSING:
        waiting(resource, str(error), max(_backoff(resource, LONGEST_BACKOFF), error.pause))
    else:
        failed(resource, str(error))


def note_drift(edit: Edit, differences: Fields) -> bool:
    """Record the drift and how many times in a row it has occurred. Returns whether it is new."""
    resource, last = edit.resource, edit.resource.drift
    unrepaired = last if last and not last["repaired"] and last["fields"] == differences else None
    resource.drift = Drift(
        at=unrepaired["at"] if unrepaired else timezone.now().isoformat(),
        fields=differences,
        repaired=False,
        times=_times(resource, differences),
        generation=resource.generation,
    )
    return unrepaired is None


def _times(resource: Resource, differences: Fields) -> int:
    last = resource.drift
    if not last or last.get("generation") != resource.generation:  # its records have changed
        return 1
    if not last["repaired"]:
        return int(last["times"])
    is_alike = last["fields"].keys() & differences.keys() or last["fields"] == differences
    window = FIGHT_OVER_A_FIELD if is_alike else FIGHT_OVER_AN_OBJECT
    return last["times"] + 1 if timezone.now() - datetime.fromisoformat(last["at"]) < window else 1


def fight(resource: Resource) -> str:
    """Why a resource that keeps drifting is left alone, until a retry or a change to its records."""
    drift = resource.drift
    if not drift or drift["times"] <= MOST_REPAIRS:
        return ""
    what = ", ".join(list(drift["fields"])[:5]) or "it"
    return (
        f"Something else keeps changing {what}: it was put back {MOST_REPAIRS} times. Stop that, then retry."
    )
