"""One line per log entry, as text or JSON. `request` links an HTTP call to its approval and its writes."""

import logging
import re
import secrets
import time
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson
from django.http import HttpRequest, HttpResponse

Handler = Callable[[HttpRequest], HttpResponse]

_call: ContextVar[dict[str, Any] | None] = ContextVar("call", default=None)  # fields of the present HTTP call
logger = logging.getLogger("http")


class Text(logging.Formatter):
    def fields(self, record: logging.LogRecord) -> dict[str, Any]:
        fields = (_call.get() or {}) | getattr(record, "fields", {})
        return {name: value for name, value in fields.items() if value not in (None, "")}

    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in self.fields(record).items() if name != "at")
        line = f"{self.formatTime(record)} {record.levelname} {record.name}: {record.message}{fields}"
        # Escape control characters, so that user input can't forge log lines or control a terminal.
        return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], line)


class JSON(Text):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "at": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **self.fields(record),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return orjson.dumps(entry, str).decode()


def note_request(instance: Any, **signal: Any) -> None:
    """When an audit event is saved, add its request id to this HTTP call's remaining log lines."""
    if (call := _call.get()) and instance.request_id:
        call["request"] = instance.request_id


def middleware(get_response: Handler) -> Handler:
    def logged(request: HttpRequest) -> HttpResponse:
        given = request.headers.get("X-Request-ID", "")
        call = given if re.fullmatch(r"[\w.-]{1,64}", given, re.ASCII) else secrets.token_hex(8)
        outside, start = _call.set({"call": call}), time.monotonic()
        try:
            response = get_response(request)
            response["X-Request-ID"] = call
            is_routine = request.method in ("GET", "HEAD") and response.status_code < 400
            if logger.isEnabledFor(level := logging.DEBUG if is_routine else logging.INFO):
                fields = {"status": response.status_code, "ms": round((time.monotonic() - start) * 1000)}
                # Loading the user needs the database, which may be what failed.
                user = getattr(request, "user", None) if response.status_code < 500 else None
                named = fields | {"user": user and user.username}
                logger.log(level, "%s %s", request.method, request.path, extra={"fields": named})
            return response
        finally:
            _call.reset(outside)

    return logged
