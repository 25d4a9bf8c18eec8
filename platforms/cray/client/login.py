"""Tokens for the gateway in front of HSM: from a file, or from Keycloak for a client's credentials."""

import re
from pathlib import Path
from urllib.parse import urlencode, urljoin

import urllib3
import yaml

from sync.drivers.errors import Cause, TargetError
from sync.drivers.http import json_reply, send
from sync.drivers.login import RENEW_AT, REREAD_SECONDS, Login

TOKEN_PATH = "/keycloak/realms/shasta/protocol/openid-connect/token"
TOKEN = re.compile(r"[\w.~+/=-]+", re.ASCII)
TIMEOUT = 10.0


def login_from(file: Path, hsm_url: str, http: urllib3.PoolManager) -> Login:
    def fetch() -> tuple[str, float]:
        fields = read_credentials(file)
        if "access_token" in fields:
            return fields["access_token"], REREAD_SECONDS
        url = urljoin(hsm_url, fields.get("token_url", TOKEN_PATH))
        return ask_keycloak(http, url, fields["client_id"], fields["client_secret"])

    return Login(fetch)


def read_credentials(file: Path) -> dict[str, str]:
    """A bare token, Keycloak's own JSON answer, or `client_id` and `client_secret` in YAML or JSON."""
    try:
        content = yaml.load(file.read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise TargetError(Cause.CREDENTIALS, f"Can't read {file.name}: {error.strerror}.") from error
    except yaml.YAMLError:  # its text would quote the secret
        content = None
    given = content if isinstance(content, dict) else {"access_token": content}
    fields = {key: value for key, value in given.items() if isinstance(value, str)}
    if TOKEN.fullmatch(fields.get("access_token", "")):
        return fields
    if "access_token" not in fields and fields.keys() >= {"client_id", "client_secret"}:
        return fields
    raise TargetError(Cause.CREDENTIALS, f"{file.name} must hold a token, or client_id and client_secret.")


def ask_keycloak(http: urllib3.PoolManager, url: str, client: str, secret: str) -> tuple[str, float]:
    form = {"grant_type": "client_credentials", "client_id": client, "client_secret": secret}
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    response = send(http, "Keycloak", "POST", url, TIMEOUT, body=urlencode(form), headers=headers)
    if response.status in (400, 401, 403):
        raise TargetError(Cause.LOGIN, f"Keycloak refused the client {client} or its secret.")
    if response.status == 404:  # not MISSING, which callers would read as a deleted HSM group
        raise TargetError(Cause.LOGIN, "Keycloak has no such realm or address. Check token_url.")
    body = json_reply(response, "Keycloak", detail="error_description")
    try:
        return body["access_token"], float(body["expires_in"]) * RENEW_AT
    except (KeyError, TypeError, ValueError) as error:
        raise TargetError(Cause.GARBLED, "Keycloak's answer holds no token. Check token_url.") from error
