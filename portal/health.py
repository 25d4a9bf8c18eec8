"""Health probes. They skip the host name and TLS checks, because probes connect by IP address."""

from collections.abc import Callable
from datetime import timedelta

from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone

from core.models import Site
from portal.models import Heartbeat

SILENCE = timedelta(seconds=30)
# What each probe checks. /readyz omits the worker, because the web server is still useful without it.
PROBES = {"/livez": (), "/readyz": ("database",), "/healthz": ("database", "worker")}


def findings() -> dict[str, str]:
    try:
        alive = Heartbeat.objects.filter(at__gt=timezone.now() - SILENCE).exists()
    except DatabaseError:
        return {"database": "unreachable or not migrated", "worker": "unknown"}
    if Site.was_upgraded():
        return {"database": "ok", "worker": "stopped: the database was upgraded, so start the new release"}
    return {
        "database": "ok",
        "worker": "ok" if alive else "silent: check the worker, the timer and the broker",
    }


def middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def answer(request: HttpRequest) -> HttpResponse:
        needs = PROBES.get(request.path.rstrip("/"))
        if needs is None:
            return get_response(request)
        found = findings() if needs else {}
        return JsonResponse(found, status=200 if all(found[need] == "ok" for need in needs) else 503)

    return answer
