"""A Celery broker in a folder, for sites that run no broker: a subfolder per queue, a file per message.

Kombu's own filesystem transport exposes a file before it is written, and an empty one stops the worker.
"""

import time
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any
from uuid import uuid4

from kombu.transport import virtual
from kombu.utils import json


class Channel(virtual.Channel):
    def _folder(self, queue: str) -> Path:
        return Path(self.connection.client.transport_options["folder"], queue)

    def _put(self, queue: str, message: object, **options: object) -> None:
        folder = self._folder(queue)
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f"{time.time_ns()}-{uuid4().hex}.draft"
        draft.write_text(json.dumps(message))
        draft.rename(draft.with_suffix(".json"))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for path in sorted(self._folder(queue).glob("*.json")):
            # The reader that deletes the file gets the message. A file truncated by a crash is dropped.
            with suppress(FileNotFoundError, ValueError):
                message = path.read_bytes()
                path.unlink()
                return json.loads(message)
        raise Empty


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "folder"
    polling_interval = 0.02

    def drain_events(self, connection: object, timeout: float | None = None, **options: object) -> None:
        """A worker looks for a signal to stop only between calls, so keep each short."""
        super().drain_events(connection, min(timeout or 0.2, 0.2))
