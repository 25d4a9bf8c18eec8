"""A token that is fetched when it is needed, and renewed before it expires."""

import threading
import time
from collections.abc import Callable

from sync.drivers.errors import TargetError

RENEW_AT = 0.75  # of a token's life
REREAD_SECONDS = 30  # how often to re-read a token file, which another program renews


class Login:
    """One token for all threads. `fetch` gives a token and the seconds for which to use it."""

    def __init__(self, fetch: Callable[[], tuple[str, float]]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._token, self._until = "", 0.0
        self._failure: tuple[float, TargetError] | None = None

    def token(self) -> str:
        asked = time.monotonic()
        with self._lock:
            if self._failure and self._failure[0] > asked:  # don't time out once per waiting thread
                raise self._failure[1]
            if (now := time.monotonic()) >= self._until:
                try:
                    self._token, seconds = self._fetch()
                except TargetError as error:
                    self._failure = time.monotonic(), error
                    raise
                self._until = now + seconds
            return self._token

    def forget(self, token: str) -> None:
        """Expire this token, unless another thread has already replaced it."""
        with self._lock:
            if token == self._token:
                self._until = 0.0
