"""Sync without a worker, for the command line and for tests."""

from collections.abc import Callable
from functools import partial

from django.utils import timezone

from sync import background, clock, hooks
from sync.locks import LockLost
from sync.models import Resource, Status, Target
from sync.reconciler import reconcile
from sync.survey import survey


def full_pass(grace: float = 15) -> None:
    """Survey and reconcile every target, then wait up to `grace` seconds for resources to go live."""
    for target_id in Target.objects.values_list("pk", flat=True):
        _in_turn(partial(survey, target_id))
    hooks.tick()
    for target_id in Target.objects.values_list("pk", flat=True):
        _in_turn(partial(reconcile, target_id, full=True))
    deadline = clock.monotonic() + grace
    # Don't wait for paused resources (which have no `since`), steps or waits.
    under_way = Resource.objects.filter(status=Status.WAITING, since__isnull=False).exclude(
        type__in=("step", "wait")
    )
    fresh = Resource.objects.filter(status=Status.SYNCING)
    while True:
        if background.is_busy_here():
            deadline = clock.monotonic() + grace + 1
        busy = work_on_what_is_due() or under_way.exists()
        if not fresh.exists() and (not busy or clock.monotonic() > deadline):
            return
        clock.sleep(0.05)


def work_on_what_is_due() -> bool:
    """What a worker does on one tick. Returns whether any resource was due."""
    now = timezone.now()
    for target_id in Target.objects.filter(survey_due_at__lte=now, removed=False).values_list(
        "pk", flat=True
    ):
        _in_turn(partial(survey, target_id))
    hooks.tick()
    behind = set(Resource.objects.filter(due_at__lte=timezone.now()).values_list("target", flat=True))
    for target_id in behind:
        _in_turn(partial(reconcile, target_id))
    return bool(behind)


def _in_turn(job: Callable[[], None]) -> None:
    while True:
        try:
            return job()
        except LockLost:
            clock.sleep(0.2)
