"""A running portal with a fleet, tenants and pools, filled through its own API."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from sandbox.hsm.client import Client
from sandbox.portal import API, Json, Portal, serving
from sandbox.postgres import postgres
from sandbox.processes import Processes, free_port
from sandbox.valkey import valkey

DATABASES = ("PostgreSQL", "SQLite")
DAY = 86400  # as a target's interval, it keeps the timer's passes out of a measurement


def xnames(count: int) -> list[str]:
    return [f"x{1000 + n // 256}c{n // 32 % 8}s{n // 4 % 8}b{n // 2 % 2}n{n % 2}" for n in range(count)]


def _session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # looking for a proxy would be timed with each call
    return session


def signed_in(url: str, username: str, password: str) -> requests.Session:
    session = _session()
    form = session.get(f"{url}/login/").text
    token = re.findall(r'name="csrfmiddlewaretoken" value="([^"]+)"', form)[0]
    fields = {"csrfmiddlewaretoken": token, "username": username, "password": password}
    if session.post(f"{url}/login/", fields, allow_redirects=False).status_code != 302:
        raise RuntimeError(f"Signing in at {url} failed.")
    return session


def authorised(authorization: str) -> requests.Session:
    session = _session()
    session.headers.update({"Authorization": authorization, "Accept": "application/json"})
    return session


@dataclass
class Site:
    portal: Portal
    api: API
    password: str

    def browser(self) -> requests.Session:
        return signed_in(self.portal.url, "bench", self.password)

    def inside(self, call: str) -> str:
        """What a function of `bench.inside` prints."""
        return self.portal.run("shell", "--no-imports", "-c", f"from bench.inside import *; {call}")

    def connect(self, **target: object) -> None:
        self.approval_to_live({"kind": "target", "offer": "all", "interval": DAY, **target}, every=0.2)

    def wait_live(self, request: Json, every: float = 0.05) -> None:
        deadline = time.monotonic() + 1800
        while (now := self.api.get(f"requests/{request['id']}/"))["status"] != "live":
            if now["status"] == "failed" or time.monotonic() > deadline:
                raise RuntimeError(f"The request is {now['status']}: {now['reasons']}")
            time.sleep(every)

    def approval_to_live(self, *specs: Json, every: float = 0.05) -> float:
        """Seconds from sending the approval to reading `live`."""
        request = self.api.ask(*specs)
        started = time.perf_counter()
        self.api.approve(request)
        self.wait_live(request, every)
        return time.perf_counter() - started


@contextmanager
def empty_site(state: Path, database: str) -> Iterator[Site]:
    with ExitStack() as stack:
        env = {}
        if database == "PostgreSQL":
            env["DATABASE_URL"] = stack.enter_context(postgres(state)).create_database()
            env["BROKER_URL"] = stack.enter_context(valkey(state)).url
        portal = stack.enter_context(serving(state, env))
        password = portal.run("adduser", "bench", "--role", "admin").split()[-1]
        yield Site(portal, API(portal.url, portal.run("addtoken", "bench").strip()), password)


@contextmanager
def hsm(state: Path, nodes: int) -> Iterator[str]:
    """The stand-in's URL. It has a process of its own, so that no client shares an interpreter with it."""
    port, names = free_port(), xnames(nodes)
    url = f"http://127.0.0.1:{port}/hsm/v2"
    with Processes(state) as processes:
        env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
        processes.start("hsm", sys.executable, "-m", "sandbox", "hsm", "--port", str(port), env=env)
        processes.wait("hsm", lambda: requests.get(f"{url}/service/ready").ok)
        for start in range(0, nodes, 2000):
            Client(url).add_nodes(names[start : start + 2000], gpus=4 if start % 10_000 == 8000 else 0)
        yield url


@contextmanager
def full_site(state: Path, database: str, nodes: int, tenants: int) -> Iterator[Site]:
    """An HSM fleet of which the tenants hold 80%, a pool each."""
    with hsm(state, nodes) as url, empty_site(state, database) as site:
        site.connect(name="cray", type="hsm", url=url)
        names, size = xnames(nodes), nodes * 4 // 5 // tenants
        specs: list[Json] = []
        for number in range(tenants):
            team, share = f"team{number:03}", names[number * size : (number + 1) * size]
            specs.append({"kind": "tenant", "name": team, "members": {f"{team}-lead": "owner"}})
            specs.append({"kind": "pool", "tenant": team, "name": "main", "target": "cray", "nodes": share})
        site.approval_to_live(*specs, every=0.5)
        yield site
