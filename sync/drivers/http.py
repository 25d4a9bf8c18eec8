"""Shared HTTP code for drivers. It turns every failure of a call into a TargetError."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import orjson
from urllib3 import BaseHTTPResponse, HTTPResponse, PoolManager, Timeout, exceptions

from sync.drivers.errors import Cause, TargetError

CONNECT_SECONDS = 5
CAUSES = {
    401: Cause.LOGIN,
    403: Cause.RIGHTS,
    404: Cause.MISSING,
    408: Cause.TIMEOUT,
    409: Cause.CONFLICT,
    410: Cause.CONFLICT,  # an expired page or watch: read again
    429: Cause.BUSY,
    503: Cause.BUSY,
    504: Cause.TIMEOUT,
}


@contextmanager
def reaching(server: str) -> Iterator[None]:
    """Convert errors to TargetError. Wrap a urllib3 call (`retries=False`) and the reading of its body."""
    try:
        yield
    except exceptions.SSLError as error:
        raise TargetError(Cause.CERTIFICATE, f"TLS with {server} failed: {error}") from error
    except (exceptions.NewConnectionError, exceptions.ProxyError, exceptions.LocationValueError) as error:
        raise TargetError(Cause.ADDRESS, f"Can't connect to {server}: {error.__cause__ or error}") from error
    except (exceptions.TimeoutError, TimeoutError) as error:
        raise TargetError(Cause.TIMEOUT, f"{server} did not answer in time.") from error
    except (exceptions.HTTPError, OSError) as error:
        raise TargetError(Cause.GARBLED, f"The answer from {server} was cut short.") from error


def read_until(deadline: float, response: BaseHTTPResponse) -> Iterator[bytes]:
    """Read the body, up to a deadline. A socket's timeout restarts with each byte, so it is not enough."""
    while chunk := response.read1(1 << 20):
        yield chunk
        if time.monotonic() > deadline:
            raise TimeoutError


def send(
    pool: PoolManager, server: str, method: str, url: str, seconds: float, **options: object
) -> HTTPResponse:
    """One call, sent once, with its whole reply within about `seconds`."""
    deadline, timeout = time.monotonic() + seconds, Timeout(total=seconds, connect=CONNECT_SECONDS)
    with reaching(server):
        response = pool.urlopen(
            method, url, timeout=timeout, retries=False, redirect=False, preload_content=False, **options
        )
        try:
            body = b"".join(read_until(deadline, response))
        finally:
            response.close()  # drops the connection only if the body was left unread
            response.release_conn()
    return HTTPResponse(body, response.headers, response.status, reason=response.reason)


def json_reply(response: BaseHTTPResponse, server: str, *, detail: str) -> Any:
    """The body of a successful reply, or None if it has none. `detail` is the key of the API's error text."""
    try:
        body = orjson.loads(response.data) if response.data else None
    except orjson.JSONDecodeError:
        body = None
    if response.status >= 300:
        raise refusal(response, server, body.get(detail) if isinstance(body, dict) else None)
    if body is None and response.data:
        raise TargetError(Cause.GARBLED, f"{server} answered with something that is not JSON.")
    return body


def refusal(response: BaseHTTPResponse, server: str, message: str | None) -> TargetError:
    """`message` is the API's own error text, if the reply has one.

    Only the API's own errors are about the object that was asked for. A proxy's 404 page must not
    pass for "it is gone", nor its 400 page for a final refusal.
    """
    cause = CAUSES.get(response.status, Cause.SERVER if response.status >= 500 else Cause.REFUSED)
    if not message:
        message = f"{server} answered {response.status} {response.reason}."
        if cause in (Cause.MISSING, Cause.CONFLICT, Cause.REFUSED):
            cause, message = Cause.GARBLED, f"{message} Check that the address is that of its API."
    return TargetError(cause, str(message), retry_after=retry_after(response))


def retry_after(response: BaseHTTPResponse) -> float | None:
    """How many seconds the server asks us to wait. It may give a number or a date."""
    value = response.headers.get("Retry-After", "")
    if value.isdecimal():
        return float(value)
    with suppress(ValueError, OverflowError):
        return max(0.0, mktime_tz(date) - time.time()) if (date := parsedate_tz(value)) else None
    return None
