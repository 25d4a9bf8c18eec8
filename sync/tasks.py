"""The engine's Celery tasks. Any of them can be lost, or run twice, without harm."""

import logging
import threading
import time
from contextlib import suppress

from celery import shared_task
from django.db import connection
from django.utils import timezone

from core.wants import ref
from sync import dispatch, hooks, locks, reconciler
from sync import survey as surveying
from sync.clients import client_for
from sync.drivers.errors import TargetError
from sync.models import Resource, Status, Target
from sync.types import target_types

logger = logging.getLogger(__name__)


@shared_task
def tick() -> None:
    with suppress(locks.LockLost), locks.Lock("timers"):
        hooks.tick()
    now, taken = timezone.now(), locks.taken()
    behind = set(Resource.objects.filter(due_at__lte=now).values_list("target", flat=True).distinct())
    for target in Target.objects.all():
        if (target.pk in behind or target.pass_due_at <= now) and f"reconcile:{target.pk}" not in taken:
            reconcile.apply_async((target.pk,), expires=10)
        if target.removed:
            continue
        if target.survey_due_at <= now and f"survey:{target.pk}" not in taken:
            survey.apply_async((target.pk,), expires=10)
        if target_types[target.type].can_watch and target.surveyed_at and f"watch:{target.pk}" not in taken:
            threading.Thread(target=_watch, args=(target,), daemon=True).start()


@shared_task
def reconcile(target_id: int) -> None:
    with suppress(locks.LockLost):
        reconciler.reconcile(target_id)


@shared_task
def survey(target_id: int) -> None:
    with suppress(locks.LockLost):
        surveying.survey(target_id)


def _watch(target: Target) -> None:
    """Runs in its own thread, because as a task it would occupy a worker slot indefinitely."""
    watch = target_types[target.type].watch

    try:
        with suppress(locks.LockLost), locks.Lock(f"watch:{target.pk}") as lock:
            while current := Target.objects.filter(pk=target.pk, removed=False).first():
                try:
                    for changed in watch(current, client_for(current)):
                        if changed:
                            dispatch.wake(
                                Resource.objects.filter(ref=ref(target.pk, *changed)).exclude(
                                    status=Status.SYNCING
                                )
                            )
                        else:
                            lock.check()
                except TargetError as error:
                    logger.info("The watch on %s broke: %s", target.name, error)
                    time.sleep(max(5, error.pause))
    finally:
        connection.close()
