"""How much one caller may send, and how often. docs/limits.md states the figures."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

import orjson
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from rest_framework import exceptions, parsers, permissions, throttling
from rest_framework.request import Request

MIB = 2**20
LARGEST_BODY = 65 * MIB  # the largest file, and the form around it
LARGEST_BODY_OF_OTHERS = 2 * MIB  # the limit for non-admins, who can't import files
BURST = 10  # seconds' worth of calls that may come at once
WRITES_COST = 4  # a write counts as this many reads
MOST_CALLERS = 10_000


class TooLarge(exceptions.APIException):
    status_code = 413


def refuse_large_body(request: HttpRequest | Request) -> None:
    """Check Content-Length before the body is read. Django never reads past that length."""
    length = request.META.get("CONTENT_LENGTH") or "0"
    if length.isdecimal() and int(length) > LARGEST_BODY_OF_OTHERS:
        most = LARGEST_BODY if getattr(request.user, "is_admin", False) else LARGEST_BODY_OF_OTHERS
        if int(length) > most:
            raise TooLarge(f"That is too large: you may send {most // MIB} MiB at a time.")


def middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def answer(request: HttpRequest) -> HttpResponse:
        try:
            # A token's user isn't known yet, so JSONParser checks those calls later.
            if not (request.path.startswith("/api/") and "Authorization" in request.headers):
                refuse_large_body(request)
        except TooLarge as error:
            return HttpResponse(str(error), status=error.status_code, content_type="text/plain")
        return get_response(request)

    return answer


class JSONParser(parsers.BaseParser):
    """Unlike the json module, orjson refuses very deep nesting, lone surrogates and infinite numbers."""

    media_type = "application/json"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        refuse_large_body(parser_context["request"])
        try:
            return orjson.loads(stream.read())
        except orjson.JSONDecodeError as error:
            raise exceptions.ParseError(f"The body is not valid JSON: {error}.") from error


class RateLimit(throttling.BaseThrottle):
    """A leaky bucket per token or user. Each web process keeps its own, to avoid database writes."""

    empty_at: dict[Hashable, float] = {}
    lock = threading.Lock()

    def allow_request(self, request: Request, view: object) -> bool:
        caller = getattr(request.auth, "digest", None) or request.user.pk or request.META.get("REMOTE_ADDR")
        cost = (1 if request.method in permissions.SAFE_METHODS else WRITES_COST) / settings.API_RATE
        with self.lock:
            now = time.monotonic()
            if len(self.empty_at) > MOST_CALLERS:
                RateLimit.empty_at = {other: at for other, at in self.empty_at.items() if at > now}
            empty_at = max(self.empty_at.get(caller, now), now) + cost
            self.excess = empty_at - now - BURST
            if self.excess <= 0:
                self.empty_at[caller] = empty_at
        return self.excess <= 0

    def wait(self) -> float:
        return self.excess
