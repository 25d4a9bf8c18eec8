"""Pages and API at 10,000 nodes and 200 tenants, beside NetBox."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import requests

from bench import measure
from bench.netbox import DEVICES, TENANTS, netbox
from bench.site import DATABASES, authorised, full_site, signed_in, xnames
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
IMPORT, GIVE, MEMORY = "Import 1,000 nodes", "Give 1,000 nodes to a tenant", "Memory of a web worker"


def run(state: Path, *, peer: bool) -> None:
    theirs = _netbox(state / "netbox") if peer else {}
    ours = [_tenantry(state / database, database) for database in DATABASES]
    measure.heading("Pages and API", "Work", "NetBox", *(f"On {database}" for database in DATABASES))
    for work in ours[0]:
        if work == MEMORY:
            measure.row(work, *(f"{one[work]:.0f} MiB" if one else "" for one in (theirs, *ours)))
        else:
            bar = theirs.get(work)
            measure.row(
                work, measure.shown(bar) if bar else "", *(measure.beside(one[work], bar) for one in ours)
            )


def _reads(url: str, side: int, api: requests.Session, browser: requests.Session) -> dict[str, float]:
    figures = {}
    for work, *paths, rows in READS:
        path = str(paths[side])
        session = api if path.startswith("api/") else browser
        if (found := session.get(f"{url}/{path}").text.count(("x10", "nid0")[side])) < rows:
            raise RuntimeError(f"{url}/{path} names {found} nodes, not {rows}.")
        runs = (3, 0) if rows == DEVICES else (41, 20)
        figures[work] = measure.median(lambda: session.get(f"{url}/{path}").raise_for_status(), *runs)  # noqa: B023
    return figures


def _tenantry(state: Path, database: str) -> dict[str, float]:
    with full_site(state, database, DEVICES, TENANTS) as site:
        site.inside("analyse()")
        figures = _reads(site.portal.url, 0, authorised(f"Bearer {site.api.token}"), site.browser())
        figures[MEMORY] = measure.largest_child_mib(site.portal.pid("web"))
        serial = itertools.count()

        def add() -> None:
            specs = [
                {"kind": "node", "name": f"extra{next(serial)}", "rack": "r1", "cpus": 64}
                for _ in range(BATCH)
            ]
            site.api.post("requests/", changes=specs, approve=True)

        figures[IMPORT] = measure.median(add, 3, 0)
        pool = {"kind": "pool", "tenant": "team007", "name": "large", "target": "cray"}
        times = []
        for _ in range(3):
            give = pool | {"nodes": xnames(DEVICES)[-BATCH:]}
            times.append(measure.once(lambda: site.api.approve(site.api.ask(give))))  # noqa: B023
            site.approval_to_live(pool | {"remove": True})
        return figures | {GIVE: sorted(times)[1]}


def _netbox(state: Path) -> dict[str, float]:
    with postgres(state) as database, valkey(state) as queue, netbox(state, database, queue) as peer:
        api = authorised(peer.authorization)
        figures = _reads(peer.url, 1, api, signed_in(peer.url, "admin", peer.password))
        figures[MEMORY] = measure.largest_child_mib(peer.pid)

        def write(method: str, rows: Any) -> Callable[[], None]:
            url = f"{peer.url}/api/dcim/devices/?fields={','.join({'id', *rows[0]})}"
            return lambda: api.request(method, url, json=rows).raise_for_status()

        new: list[dict[str, object]] = [
            {"name": f"extra{n}", "site": 1, "role": 1, "device_type": 1} for n in range(BATCH)
        ]
        figures[IMPORT] = measure.once(write("POST", new))
        figures[GIVE] = measure.once(write("PATCH", [{"id": n + 1, "tenant": 8} for n in range(BATCH)]))
        return figures
