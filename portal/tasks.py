from contextlib import suppress

from celery import shared_task, signals
from django.core.management import call_command
from django.utils import timezone
from kombu.exceptions import OperationalError

from portal.models import Heartbeat
from portal.notify import outbox


@shared_task
def heartbeat() -> None:
    Heartbeat.objects.update_or_create(pk=1, defaults={"at": timezone.now()})


@shared_task
def tidy() -> None:
    call_command("clearsessions")
    outbox.forget_old()


@signals.beat_init.connect
def first_heartbeat(**details: object) -> None:
    """Send a heartbeat at start-up, so that /healthz need not wait for the first scheduled one."""
    with suppress(OperationalError):
        heartbeat.delay()
