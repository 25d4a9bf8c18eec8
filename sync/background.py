"""Runs long jobs in background threads, each with its own lock, so that they don't delay a pass."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing

from django.db import connection

from sync import locks

logger = logging.getLogger(__name__)
PREFIX = "job:"


def start(name: str, job: Callable[[], None]) -> None:
    """Raises `LockLost` if the job is already running. A clean shutdown waits for the job."""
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
    """Whether any worker is running this job."""
    return PREFIX + name in locks.taken()


def is_busy_here() -> bool:
    return any(thread.name.startswith(PREFIX) for thread in threading.enumerate())
