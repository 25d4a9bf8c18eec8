"""`tenantry apply FILE --url URL`: file a request on a portal elsewhere. It needs no Django and no data."""

import argparse
import os
import sys
import time
from typing import Any
from urllib.parse import urlsplit

import requests

from approvals import filing
from approvals.wording import plan_lines, reason_lines
from core import yamlio


class Refused(Exception):
    pass


class Unreachable(Refused):
    """The portal may be restarting."""


class Portal:
    def __init__(self, url: str, token: str) -> None:
        parts = urlsplit(url)
        if parts.scheme != "https" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
            raise Refused("--url must start with https://, or the token would travel in the clear.")
        if not (token and token.isascii() and token.isprintable()):
            raise Refused("Put an API token in TENANTRY_TOKEN.")
        self.url, self.token = url.rstrip("/"), token

    def call(self, method: str, path: str, **options: Any) -> Any:
        try:
            url = f"{self.url}/api/v1/{path}"
            reply = requests.request(
                method, url, auth=self._sign, timeout=300, allow_redirects=False, **options
            )
            body = reply.json()
        except requests.JSONDecodeError:
            raise Unreachable(f"{self.url} answered {reply.status_code}, but not as Tenantry does.") from None
        except requests.RequestException as error:
            raise Unreachable(f"Can't reach {self.url}: {error}") from None
        if reply.status_code >= 300:
            raise Refused(f"The portal answered {reply.status_code}:\n{yamlio.dump(body).rstrip()}")
        return body

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("tenantry apply", epilog="The API token comes from TENANTRY_TOKEN.")
    filing.add_arguments(parser)
    parser.add_argument("--url", required=True, help="the portal's address")
    parser.add_argument(
        "--idempotency-key", default="", metavar="KEY", help="reruns with this key file no duplicate"
    )
    options = parser.parse_args(arguments)
    try:
        apply(Portal(options.url, os.environ.get("TENANTRY_TOKEN", "").strip()), options)
    except (Refused, ValueError) as error:
        sys.exit(f"tenantry: {error}")


def apply(portal: Portal, options: argparse.Namespace) -> None:
    body = {name: getattr(options, name) for name in ("reason", "approve", "confirm")}
    filed = portal.call(
        "POST",
        "requests/",
        params={"dry_run": options.dry_run},
        headers={"Idempotency-Key": options.idempotency_key},
        json=body | {"changes": filing.specs_in(filing.read(options.file))},
    )
    print(*plan_lines(filed["plan"]), sep="\n")
    if not options.dry_run:
        print(f"Request {filed['id']} is {filed['state']}: {portal.url}/requests/{filed['id']}/", flush=True)
        if options.wait:
            wait(portal, filed, time.monotonic() + options.timeout)


def wait(portal: Portal, request: dict[str, Any], deadline: float) -> None:
    name = f"Request {request['id']}"
    while request["status"] != "live":
        has_ended = request["state"] in ("rejected", "withdrawn") or request["status"] == "failed"
        if has_ended or time.monotonic() > deadline:
            reasons = reason_lines(request["reasons"])
            raise Refused("\n".join([f"{name} is {request['status'] or request['state']}.", *reasons]))
        time.sleep(0.5)
        try:
            request = portal.call("GET", f"requests/{request['id']}/")
        except Unreachable as error:
            print(error, file=sys.stderr)
    print(f"{name} is live.")
