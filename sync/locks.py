"""One worker at a time for each job. A lock expires when its worker dies or stalls."""

import logging
import secrets
import threading
from datetime import UTC, datetime, timedelta
from typing import Self

from django.db import DatabaseError, connection
from django.utils import timezone

from sync.models import WorkerLock

logger = logging.getLogger(__name__)
TERM = timedelta(seconds=12)
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)  # expired even if the clock is set back


class LockLost(Exception):
    """Another worker has, or may have, the job."""


class Lock:
    """A lock, renewed in the background for the length of a `with` block."""

    def __init__(self, name: str) -> None:
        self.name, self.holder = name, secrets.token_hex(8)
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        now = timezone.now()
        mine = {"holder": self.holder, "until": now + TERM}
        lock, made = WorkerLock.objects.get_or_create(name=self.name, defaults=mine)
        expired = WorkerLock.objects.filter(name=self.name, until__lte=now)
        if not (made or (lock.until <= now and expired.update(**mine))):
            raise LockLost(self.name)
        threading.Thread(target=self._renew, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        WorkerLock.objects.filter(name=self.name, holder=self.holder).update(holder="", until=LONG_AGO)

    def check(self) -> None:
        if not WorkerLock.objects.filter(
            name=self.name, holder=self.holder, until__gt=timezone.now()
        ).exists():
            raise LockLost(self.name)

    def _renew(self) -> None:
        while not self._ended.wait(TERM.total_seconds() / 4):
            try:
                WorkerLock.objects.filter(name=self.name, holder=self.holder).update(
                    until=timezone.now() + TERM
                )
            except DatabaseError as error:
                logger.warning("The lock %s could not be renewed: %s", self.name, error)
            finally:
                connection.close()


def taken() -> set[str]:
    return set(WorkerLock.objects.filter(until__gt=timezone.now()).values_list("name", flat=True))
