"""Celery wakes workers and runs timers. Work is queued in the database, so a lost message only delays it."""

from typing import Any

from celery import Celery, signals


def every(seconds: float, task: str) -> dict[str, Any]:
    """A timer whose calls expire, so that they don't pile up while no worker runs."""
    return {"task": task, "schedule": seconds, "options": {"expires": max(seconds, 5)}}


app = Celery("tenantry")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.update(
    beat_schedule={
        "tick": every(1, "sync.tasks.tick"),
        "heartbeat": every(5, "portal.tasks.heartbeat"),
        "notifications": every(2, "portal.notify.tasks.dispatch"),
        "tidying": every(3600, "portal.tasks.tidy"),
    },
    beat_scheduler="celery.beat:Scheduler",  # keeps no file
    broker_connection_max_retries=None,
    task_ignore_result=True,
    task_publish_retry_policy={"max_retries": 1},
    worker_enable_remote_control=False,
    worker_pool="threads",
    worker_redirect_stdouts=False,
)
app.autodiscover_tasks()
app.set_default()  # for every thread


@signals.setup_logging.connect
def keep_our_logging(**details: object) -> None:
    """Celery sets up logging its own way unless this signal has a receiver."""
