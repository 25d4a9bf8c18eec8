"""Follow the audit trail: log each event, queue it for those who want it, and deliver with retries."""

import logging
from collections.abc import Iterator
from datetime import timedelta
from fnmatch import fnmatchcase
from itertools import takewhile

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from core.models import Event, Record, Site
from portal.notify import audience, emails, webhooks
from portal.notify.kinds import WebhookSpec
from portal.notify.models import Cursor, Delivery, Undelivered
from sync.locks import Lock

# PostgreSQL can commit ids out of order. The site lock covers long transactions; this delay covers the rest.
SETTLING = timedelta(seconds=2)
BATCH = 200
PAUSES = (5, 30, 120, 600, 3600, 4 * 3600, 18 * 3600)  # in seconds, between attempts
KEPT = timedelta(days=30)

logger = logging.getLogger(__name__)
audit_logger = logging.getLogger("audit")


def announce() -> bool:
    """Log new audit events and queue their deliveries. Returns whether there were any."""
    if not _news(Cursor.objects.get_or_create(pk=1)[0]):
        return False
    with Site.lock():
        cursor = Cursor.objects.get()
        events = _news(cursor)
        hooks = list(Record.objects.filter(kind="webhook", removed=False))
        Delivery.objects.bulk_create(delivery for event in events for delivery in _deliveries(event, hooks))
        if events:
            Cursor.objects.update(event_id=events[-1].pk)
    for event in events:
        fields = {"action": event.action, "actor": event.actor, "request": event.request_id, "at": event.at}
        audit_logger.info("%s", f"{event.subject}: {event.message}".strip(": "), extra={"fields": fields})
    return bool(events)


def _news(cursor: Cursor) -> list[Event]:
    settled = timezone.now() - SETTLING
    following = Event.objects.filter(pk__gt=cursor.event_id).defer("detail").order_by("pk")[:BATCH]
    return list(takewhile(lambda event: event.at <= settled, following))


def _deliveries(event: Event, hooks: list[Record]) -> Iterator[Delivery]:
    for hook in hooks:
        if any(fnmatchcase(event.action, pattern) for pattern in WebhookSpec.of(hook).events):
            yield Delivery(event=event, webhook=hook, recipient=hook.name)
    if settings.SENDS_EMAIL:
        yield from (Delivery(event=event, recipient=address) for address in audience.addresses_for(event))


def due() -> QuerySet[Delivery]:
    return Delivery.objects.filter(due_at__lte=timezone.now())


def lock_name(webhook_id: int | None) -> str:
    return f"deliver:{webhook_id or 'email'}"


def deliver(webhook_id: int | None) -> None:
    """Send what is due for one webhook, or for email with None. A crash may cause a duplicate delivery."""
    queue = due().filter(webhook=webhook_id).select_related("event__tenant", "webhook").order_by("pk")
    with Lock(lock_name(webhook_id)) as lock:
        while first := queue.first():
            lock.check()
            together = [first] if first.webhook else list(queue.filter(recipient=first.recipient)[:BATCH])
            try:
                if first.webhook:
                    result = webhooks.send(first.webhook, first.event)
                else:
                    result = emails.send(first.recipient, [delivery.event for delivery in together])
            except Undelivered as error:
                _record(together, Delivery.State.FAILED if error.final else Delivery.State.QUEUED, str(error))
            except Exception:  # it must not stay first in the queue for ever
                logger.exception("Delivering %s failed", first)
                _record(
                    together, Delivery.State.QUEUED, "A fault in Tenantry. The worker's log has the details."
                )
            else:
                _record(together, Delivery.State.SENT, result)


def _record(deliveries: list[Delivery], state: str, result: str) -> None:
    for delivery in deliveries:
        delivery.state, delivery.result, delivery.due_at = state, result[:500], None
        if state == Delivery.State.QUEUED and delivery.attempts < len(PAUSES):
            delivery.due_at = timezone.now() + timedelta(seconds=PAUSES[delivery.attempts])
        elif state == Delivery.State.QUEUED:
            delivery.state = Delivery.State.FAILED
        delivery.attempts += 1
    Delivery.objects.bulk_update(deliveries, ["state", "result", "due_at", "attempts"])


def forget_old() -> None:
    Delivery.objects.filter(due_at=None, event__at__lt=timezone.now() - KEPT).delete()
