"""Run the web server, the worker and the timer as children of one process, which keeps them running.

They are forked once Django is loaded, so they start quickly and share most of their memory.
"""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from multiprocessing.process import BaseProcess
from typing import Any

from celery.exceptions import SecurityWarning
from celery.signals import worker_ready
from django.conf import settings
from django.db import connections
from gunicorn.app.base import BaseApplication

from portal.celery import app

GRACE = 4  # seconds for a child to finish. Interrupted work resumes once its lock expires.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

logger = logging.getLogger(__name__)


class WebServer(BaseApplication):
    def __init__(self, listener: socket.socket) -> None:
        self.listener = listener
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self.listener.fileno()}",
            "workers": settings.WEB_PROCESSES,
            "worker_class": "gthread",
            "threads": 8,
            "preload_app": True,
            "graceful_timeout": GRACE - 2,
            "control_socket_disable": True,
            "loglevel": "warning",
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from portal.wsgi import application

        return application


def work() -> None:
    warnings.simplefilter("ignore", SecurityWarning)  # advises an option that this command doesn't have
    # Ctrl-C reaches the parent too, which stops us. Celery would take it as a first warning, and say so.
    worker_ready.connect(lambda **details: signal.signal(signal.SIGINT, signal.SIG_IGN), weak=False)
    app.Worker(quiet=True, without_gossip=True, without_heartbeat=True, without_mingle=True).start()


def keep_time() -> None:
    app.Beat(quiet=True).run()


def supervise(jobs: Mapping[str, Callable[[], None]]) -> None:
    """Run each job in a child, and again if it dies, until a signal asks us to stop."""
    stop: list[int] = []
    for number in STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:  # respect nohup
            signal.signal(number, lambda number, frame: stop.append(number))
    connections.close_all()  # a connection must not be shared across a fork
    # Freeze what Django has loaded: a full garbage collection over it would stall a page for 150 ms.
    gc.collect()
    gc.freeze()
    children = {name: _start(name, job) for name, job in jobs.items()}
    try:
        while not stop:
            for name, child in children.items():
                if not child.is_alive():
                    logger.warning(
                        "The %s process ended with status %s. Restarting it.", name, child.exitcode
                    )
                    children[name] = _start(name, jobs[name])
            time.sleep(0.5)
    finally:
        for child in children.values():
            child.terminate()
        deadline = time.monotonic() + GRACE
        for name, child in children.items():
            child.join(max(0, deadline - time.monotonic()))
            child.kill()
            (settings.HOME / f"{name}.pid").unlink(missing_ok=True)


def _start(name: str, job: Callable[[], None]) -> BaseProcess:
    child = multiprocessing.get_context("fork").Process(target=_run_child, args=(job,), name=name)
    child.start()
    (settings.HOME / f"{name}.pid").write_text(f"{child.pid}\n")
    return child


def _run_child(job: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_follow_parent, daemon=True).start()
    job()


def _follow_parent() -> None:
    """Leave no orphan behind when the parent is killed outright."""
    parent = multiprocessing.parent_process()
    while parent and os.getppid() == parent.pid:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE)
    os.kill(os.getpid(), signal.SIGKILL)
