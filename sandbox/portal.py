"""A real `tenantry serve`, with its command line and its API, as the demo and the tests use them."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import requests

from sandbox.processes import Processes, free_port

CHECKOUT = (sys.executable, str(Path(__file__).parents[1] / "manage.py"))

Result = TypeVar("Result")


def eventually(check: Callable[[], Result], seconds: float = 120) -> Result:
    """Poll until `check` gives something true without a failed assertion, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = check()
            assert result, f"Still {result!r} after {seconds} s"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.2)


Json = dict[str, Any]


@contextmanager
def serving(state: Path, env: Mapping[str, str] | None = None, **options: Any) -> Iterator["Portal"]:
    with Processes(state) as processes:
        portal = Portal(processes, env or {}, **options)
        portal.start()
        yield portal


class Portal:
    def __init__(
        self, processes: Processes, env: Mapping[str, str], port: int = 0, program: Sequence[str] = CHECKOUT
    ) -> None:
        self.processes = processes
        self.program = program
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.home = processes.state / "home"
        self.credentials = self.home / "credentials"
        self.passwords: dict[str, str] = {}  # of the accounts made here
        # A real installation's settings must not reach this one.
        ours = ("TENANTRY_", "DATABASE_URL", "BROKER_URL", "DJANGO_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env |= {"TENANTRY_HOME": str(self.home), **env}

    def start(self) -> None:
        self.processes.start("portal", *self.program, "serve", "--port", str(self.port), env=self.env)
        self.processes.wait("portal", lambda: requests.get(f"{self.url}/healthz", timeout=5).ok)

    def stop(self) -> None:
        self.processes.stop("portal")

    @property
    def log(self) -> str:
        return (self.processes.state / "portal.log").read_text()

    def pid(self, part: str) -> int:
        """The process id of "web", "worker" or "timer"."""
        return int((self.home / f"{part}.pid").read_text())

    def run(self, *arguments: str | Path, stdin: str = "") -> str:
        """What a `tenantry` command prints. It must succeed."""
        command = [*self.program, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env, cwd=self.processes.state, input=stdin, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"tenantry {arguments[0]} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def account(self, name: str, role: str | None = None) -> "API":
        """Make an account, and return the API as it sees it."""
        added = self.run("adduser", name, *(["--role", role] if role else []))
        self.passwords[name] = added.split()[-1]
        return API(self.url, self.run("addtoken", name).strip())


class API:
    """The REST API with one person's token. An answer that is not a success fails an assertion."""

    def __init__(self, url: str, token: str) -> None:
        self.root = f"{url}/api/v1/"
        self.token = token

    def send(self, method: str, path: str, **options: Any) -> requests.Response:
        headers = {"Authorization": f"Bearer {self.token}"}
        return requests.request(method, self.root + path, headers=headers, timeout=120, **options)

    def get(self, path: str, **query: object) -> Any:
        return self._json(self.send("GET", path, params=query))

    def post(self, path: str, **body: object) -> Any:
        return self._json(self.send("POST", path, json=body))

    def rows(self, path: str, **query: object) -> list[Json]:
        return list(self.get(path, limit=1000, **query)["results"])

    def ask(self, *changes: Json, reason: str = "Needed for our work") -> Json:
        return self.post("requests/", reason=reason, changes=changes)

    def approve(self, request: Json) -> Json:
        plan = request["plan"]
        return self.post(
            f"requests/{request['id']}/approve/", digest=plan["digest"], confirm=plan["confirm"] or ""
        )

    def wait_live(self, request: Json, seconds: float = 120) -> None:
        def is_live() -> bool:
            now = self.get(f"requests/{request['id']}/")
            assert now["status"] == "live", now
            return True

        eventually(is_live, seconds)

    def apply(self, *changes: Json, reason: str = "Setting up the site") -> Json:
        """File a request, approve it and wait until it is live, as only an admin can."""
        request = self.ask(*changes, reason=reason)
        self.approve(request)
        self.wait_live(request)
        return request

    @staticmethod
    def _json(response: requests.Response) -> Any:
        assert response.ok, f"{response.url} answered {response.status_code}: {response.text[:2000]}"
        return response.json() if response.content else None
