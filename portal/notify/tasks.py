from contextlib import suppress

from celery import shared_task

from portal.notify import outbox
from sync import locks


@shared_task
def dispatch() -> None:
    """Each destination gets a task of its own, so that a slow one delays no other."""
    while outbox.announce():
        pass
    for webhook_id in outbox.due().values_list("webhook", flat=True).distinct():
        if outbox.lock_name(webhook_id) not in locks.taken():
            deliver.apply_async((webhook_id,), expires=10)


@shared_task
def deliver(webhook_id: int | None) -> None:
    with suppress(locks.LockLost):
        outbox.deliver(webhook_id)
