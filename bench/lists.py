"""Pages and API at 10,000 nodes and 200 tenants, beside NetBox."""

import itertools
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import requests

from bench import measure
from bench.netbox import DEVICES, TENANTS, netbox
from bench.site import DATABASES, authorised, full_site, signed_in, xnames
from sandbox.portal import Json
from sandbox.postgres import postgres
from sandbox.valkey import valkey

BATCH = 1000
SIX_FIELDS = "fields=id,name,status,tenant,device_type,rack"
# The work, our path, NetBox's path, and how many nodes each answer must name at least.
READS = (
    ("API list of 100", "api/v1/nodes/?limit=100", f"api/dcim/devices/?limit=100&{SIX_FIELDS}", 100),
    ("API list of 1,000", "api/v1/nodes/?limit=1000", f"api/dcim/devices/?limit=1000&{SIX_FIELDS}", 1000),
    (
        "API filter by tenant",
        "api/v1/nodes/?tenant=team007",
        "api/dcim/devices/?tenant=team007&limit=100",
        40,
    ),
    ("API search", "api/v1/nodes/?q=x1012c3s4", "api/dcim/devices/?q=nid00042", 4),
    ("API one record", "api/v1/nodes/500/", "api/dcim/devices/500/", 1),
    ("List page of 50", "nodes/", "dcim/devices/?per_page=50", 50),
    ("CSV of 10,000", "api/v1/nodes/?format=csv", "dcim/devices/?export=table", DEVICES),
)


@dataclass
class Rival:
    """One of the running installations. `side` picks its path, and the start of its nodes' names."""

    url: str
    side: int
    api: requests.Session
    browser: requests.Session
    pid: int
    time_import: Callable[[], float]
    time_giving: Callable[[], float]

    def reader(self, paths: Sequence[Any], rows: int) -> Callable[[], object]:
        path = paths[self.side]
        get = partial((self.api if path.startswith("api/") else self.browser).get, f"{self.url}/{path}")
        if (found := get().text.count(("x10", "nid0")[self.side])) < rows:
            raise RuntimeError(f"{self.url}/{path} names {found} nodes, not {rows}.")
        return lambda: get().raise_for_status()


def run(state: Path, *, peer: bool) -> None:
    def timed(work: str, times: list[float]) -> None:
        bar = times.pop(0) if peer else None
        measure.row(work, *([measure.shown(bar)] if bar else []), *(measure.beside(t, bar) for t in times))

    def memory(when: str) -> None:
        sizes = (f"{measure.largest_child_mib(rival.pid)} MiB" for rival in rivals)
        measure.row(f"Memory of a web worker, {when}", *sizes)

    with ExitStack() as stack:
        rivals = [stack.enter_context(_netbox(state / "netbox"))] if peer else []
        rivals += [stack.enter_context(_tenantry(state / database, database)) for database in DATABASES]
        measure.heading("Pages and API", "Work", *["NetBox"] * peer, *(f"On {one}" for one in DATABASES))
        for work, *paths, rows in READS:
            readers = [rival.reader(paths, rows) for rival in rivals]
            timed(work, measure.in_turns(readers, *((3, 1) if rows == DEVICES else (5, 11))))
        memory("after these")
        timed("Import 1,000 nodes", [rival.time_import() for rival in rivals])
        timed("Give 1,000 nodes to a tenant", [rival.time_giving() for rival in rivals])
        memory("after those too")


@contextmanager
def _tenantry(state: Path, database: str) -> Iterator[Rival]:
    serial = itertools.count()

    def add() -> None:
        specs = [
            {"kind": "node", "name": f"extra{next(serial)}", "rack": "r1", "cpus": 64} for _ in range(BATCH)
        ]
        site.api.post("requests/", changes=specs, approve=True)

    def give() -> float:
        pool = {"kind": "pool", "tenant": "team007", "name": "large", "target": "cray"}
        took = measure.once(
            lambda: site.api.approve(site.api.ask(pool | {"nodes": xnames(DEVICES)[-BATCH:]}))
        )
        site.approval_to_live(pool | {"remove": True})
        return took

    with full_site(state, database, DEVICES, TENANTS) as site:
        site.portal.stop()  # NetBox too starts on a database that is full already, and analysed
        site.inside("analyse()")
        site.portal.start()
        yield Rival(
            site.portal.url,
            0,
            authorised(f"Bearer {site.api.token}"),
            site.browser(),
            site.portal.pid("web"),
            lambda: measure.median(add, 3, 0),
            lambda: statistics.median(give() for _ in range(3)),
        )


@contextmanager
def _netbox(state: Path) -> Iterator[Rival]:
    def write(method: str, rows: list[Json]) -> float:
        url = f"{peer.url}/api/dcim/devices/?fields={','.join({'id', *rows[0]})}"
        return measure.once(lambda: api.request(method, url, json=rows).raise_for_status())

    new = [{"name": f"extra{n}", "site": 1, "role": 1, "device_type": 1} for n in range(BATCH)]
    given = [{"id": n + 1, "tenant": 8} for n in range(BATCH)]
    with postgres(state) as database, valkey(state) as queue, netbox(state, database, queue) as peer:
        api, browser = authorised(peer.authorization), signed_in(peer.url, "admin", peer.password)
        yield Rival(
            peer.url, 1, api, browser, peer.pid, partial(write, "POST", new), partial(write, "PATCH", given)
        )
