"""Post an event, signed as https://www.standardwebhooks.com describes."""

import base64
from pathlib import Path
from urllib.parse import urlsplit

import orjson
import urllib3
from django.conf import settings
from django.utils import timezone
from standardwebhooks import Webhook
from urllib3.exceptions import ConnectTimeoutError, HTTPError

from core.models import Event, Record, Site
from portal.notify import addresses
from portal.notify.kinds import WebhookSpec
from portal.notify.models import Undelivered

TIMEOUT = 10
WORTH_RETRYING = (401, 403, 404, 408, 429)  # also any 5xx. A receiver that is being set up answers these.


def send(webhook: Record, event: Event) -> str:
    data = {
        "id": event.pk,
        "actor": event.actor,
        "subject": event.subject,
        "message": event.message,
        "tenant": event.tenant.name if event.tenant else None,
        "request": event.request_id,
        "detail": event.detail,
    }
    body = orjson.dumps({"type": event.action, "timestamp": event.at, "data": data})
    # The same on every attempt. The time keeps it unique when a restored backup uses an event's id again.
    message_id, now = f"{Site.get().installation}-{event.pk}-{event.at.timestamp():.0f}", timezone.now()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Tenantry",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": _signer(WebhookSpec.of(webhook).key).sign(message_id, now, body),
    }
    status = _post(WebhookSpec.of(webhook).url, headers, body)
    if status >= 300:
        raise Undelivered(f"It answered {status}.", final=status < 500 and status not in WORTH_RETRYING)
    return f"It answered {status}."


def _signer(name: str) -> Webhook:
    try:
        text = Path(settings.CREDENTIALS_DIR, name).read_bytes().strip()
        key = base64.b64decode(text.removeprefix(b"whsec_"), validate=True)
    except OSError as error:
        raise Undelivered(f"Can't read credentials/{name}: {error.strerror}.") from error
    except ValueError:
        key = b""
    if len(key) < 24:
        raise Undelivered(f"credentials/{name} must hold whsec_ and at least 24 bytes in base64.")
    return Webhook(key)


def _post(url: str, headers: dict[str, str], body: bytes) -> int:
    """Returns the HTTP status. Redirects are not followed, and the body is not read."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    for address in addresses.resolve(host):
        try:
            with urllib3.PoolManager(server_hostname=host, timeout=TIMEOUT, retries=False) as pools:
                pool = pools.connection_from_host(address, parts.port, parts.scheme)
                path = urllib3.util.parse_url(url).request_uri
                named = headers | {"Host": parts.netloc}
                with pool.urlopen("POST", path, body, named, redirect=False, preload_content=False) as reply:
                    return reply.status
        except ConnectTimeoutError as error:  # also a refused connection: the next address may answer
            problem = f"Can't connect to {host}: {error.__cause__ or error}"
        except HTTPError as error:
            raise Undelivered(f"The call to {host} failed: {error}") from error
    raise Undelivered(problem)
