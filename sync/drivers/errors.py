"""The one exception that drivers raise, whatever the system behind them."""

from enum import StrEnum

LONGEST_PAUSE = 600.0


class Cause(StrEnum):
    CREDENTIALS = "credentials"  # the file is missing or unreadable
    ADDRESS = "address"
    CERTIFICATE = "certificate"
    TIMEOUT = "timeout"
    LOGIN = "login"
    BUSY = "busy"  # asked to slow down
    SERVER = "server"
    GARBLED = "garbled"  # a reply that is cut short, or is not this API's
    RIGHTS = "rights"
    MISSING = "missing"
    CONFLICT = "conflict"  # someone wrote first: read again
    REFUSED = "refused"  # understood and turned down: sending it again won't help


class TargetError(Exception):
    """A call failed. The message is shown to people, so it names the cause and holds no secret."""

    def __init__(self, cause: Cause, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.retry_after = retry_after

    @property
    def pause(self) -> float:
        """Seconds to wait before the next call: `retry_after`, capped at LONGEST_PAUSE."""
        return min(self.retry_after or 0, LONGEST_PAUSE)

    @property
    def permanent(self) -> bool:
        return self.cause is Cause.REFUSED

    @property
    def target_wide(self) -> bool:
        """Whether a call about any other object would fail too."""
        return self.cause not in (Cause.SERVER, Cause.RIGHTS, Cause.MISSING, Cause.CONFLICT, Cause.REFUSED)
