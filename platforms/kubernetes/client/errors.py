"""What a failed call to a Kubernetes API server means."""

import orjson

from platforms.kubernetes.client.terms import Object
from sync.drivers.errors import Cause, TargetError
from sync.drivers.http import CAUSES

# Temporary errors about one object or watch, despite their status codes (429, 403 and 504).
TRANSIENT = {"DisruptionBudget", "NamespaceTerminating", "ResourceVersionTooLarge"}
# Admission's 403 while its caches fill after a start, and until a new quota has been counted.
UNREADY = ("not yet ready to handle request", "status unknown for quota")


def refusal(address: str, code: int, body: bytes, retry_after: float | None = None) -> TargetError:
    if code == 401:
        return TargetError(Cause.LOGIN, f"{address} refused the login: the credentials are wrong or expired.")
    if status := _status(body):
        details = status.get("details") or {}
        budgets = [c["message"] for c in details.get("causes", ()) if c.get("reason") == "DisruptionBudget"]
        message = " ".join([status.get("message") or f"HTTP {code}", *budgets])[:1000]
        return TargetError(_cause(code, message, details), message, retry_after=retry_after)
    if code == 404 and body.startswith(b"404 page not found"):
        return TargetError(Cause.MISSING, "The cluster does not serve this kind of object.")
    if CAUSES.get(code) is Cause.BUSY:
        return TargetError(Cause.BUSY, f"{address} is busy (HTTP {code}).", retry_after=retry_after)
    # A proxy's 404 must not be mistaken for "the object is gone".
    return TargetError(Cause.GARBLED, f"Something other than Kubernetes answered at {address} (HTTP {code}).")


def _status(body: bytes) -> Object | None:
    try:
        status = orjson.loads(body)
    except orjson.JSONDecodeError:
        return None
    return status if isinstance(status, dict) and status.get("kind") == "Status" else None


def _cause(code: int, message: str, details: Object) -> Cause:
    if any(cause.get("reason") in TRANSIENT for cause in details.get("causes", ())):
        return Cause.CONFLICT
    if code == 403 and any(words in message for words in UNREADY):
        return Cause.SERVER
    if code == 403 and 'User "system:anonymous"' in message:
        return Cause.LOGIN
    if code == 403 and 'forbidden: User "' not in message and "attempting to grant RBAC" not in message:
        return Cause.REFUSED  # by admission
    if code == 500 and "failed to create typed patch object" in message:  # how apply rejects a bad field
        return Cause.REFUSED
    return CAUSES.get(code, Cause.SERVER if code >= 500 else Cause.REFUSED)
