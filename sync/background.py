"""Work that outlasts a batch runs beside the passes, under a lock of its own, so that it delays nothing."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing

from django.db import connection

from sync import locks

logger = logging.getLogger(__name__)
PREFIX = "job:"


def start(name: str, job: Callable[[], None]) -> None:
    """Raises `LockLost` when it is running already. A process that ends in good order waits for it."""
    stack = ExitStack()
    stack.enter_context(locks.Lock(PREFIX + name))

    def run() -> None:
        with closing(connection), stack:
            try:
                job()
            except Exception:
                logger.exception("The job %s failed", name)

    threading.Thread(target=run, name=PREFIX + name).start()


def is_running(name: str) -> bool:
    """In any worker."""
    return PREFIX + name in locks.taken()


def is_busy_here() -> bool:
    return any(thread.name.startswith(PREFIX) for thread in threading.enumerate())
