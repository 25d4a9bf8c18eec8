"""A real OpenID Connect provider on loopback, Django OAuth Toolkit, with accounts that a JSON file lists."""

import json
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from sandbox.processes import Processes, free_port


@contextmanager
def provider(state: Path, redirect_uri: str) -> Iterator["Provider"]:
    with Processes(state) as processes:
        running = Provider(state)
        arguments = (str(running.port), running.secret, redirect_uri)
        processes.start("oidc", sys.executable, "-I", Path(__file__).with_name("oidc_server.py"), *arguments)
        processes.wait("oidc", lambda: requests.get(f"{running.issuer}/.well-known/jwks.json", timeout=30).ok)
        yield running


class Provider:
    def __init__(self, state: Path) -> None:
        self.state = state
        self.port = free_port()
        self.issuer = f"http://localhost:{self.port}"
        self.secret = secrets.token_hex(16)  # the client's, and every account's password

    def set_claims(self, account: str, **claims: object) -> None:
        """Make the account, or change what its next ID token says."""
        (self.state / f"{account}.json").write_text(json.dumps(claims))
