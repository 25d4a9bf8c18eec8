"""Tell a worker to look now. The work itself is in the database, so a lost enqueue only delays it."""

import logging
from collections.abc import Collection
from functools import partial

from celery import current_app
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from sync.models import Resource

logger = logging.getLogger(__name__)


def enqueue(target_ids: Collection[int], task: str = "sync.tasks.reconcile") -> None:
    for target_id in target_ids:
        transaction.on_commit(partial(_send, task, target_id))


def wake(resources: QuerySet[Resource]) -> None:
    """Have these resources looked at again at once."""
    if target_ids := set(resources.values_list("target", flat=True).distinct()):
        resources.update(due_at=timezone.now())
        enqueue(target_ids)


def _send(task: str, target_id: int) -> None:
    try:
        current_app.send_task(task, (target_id,), expires=10, retry=False, ignore_result=True)
    except Exception as error:
        logger.warning("The broker did not take a message, so the timer will find the work: %s", error)
