"""Every page, admin list, API route and command, at several sizes and with a year of history."""

import json
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import requests

from bench import measure
from bench.site import DATABASES, Site, authorised, full_site, xnames

SLOWEST_SHOWN = 15
USERS = 50
MANY = 20


def run(state: Path, sizes: list[int]) -> None:
    for database in DATABASES:
        _run(state / database, database, sizes)


def _run(state: Path, database: str, sizes: list[int]) -> None:
    routes: dict[str, dict[int, float]] = defaultdict(dict)
    others: dict[str, dict[int, str]] = defaultdict(dict)
    for size in sizes:
        with full_site(state / str(size), database, size, max(4, min(size // 50, 500))) as site:
            site.approval_to_live({"kind": "tenant", "name": "team001", "description": "Climate models"})
            site.inside("add_a_year(); analyse()")
            large = {
                "kind": "pool",
                "tenant": "team001",
                "name": "large",
                "target": "cray",
                "count": size // 10,
            }
            filing = measure.once(partial(site.api.ask, large))
            request = site.api.ask(large)
            for path, seconds in _routes(site, request["id"]).items():
                routes[path][size] = seconds
            others["Plan a pool of a tenth of the fleet"][size] = measure.shown(filing)
            others[f"Plan {MANY} pools in one request"][size] = measure.shown(_many_pools(site, size))
            migrating = float(site.inside("time_spec_migration()"))
            others["Migrate every stored spec of a pool"][size] = measure.shown(migrating)
            for work, figure in (_crowd(site, request) | _commands(site, state, size)).items():
                others[work][size] = figure
    columns = [f"{size:,} nodes" for size in sizes]
    judged = min(sizes, key=lambda size: abs(size - 10_000))
    measure.heading(f"The slowest of {len(routes)} routes, on {database}", "Route", *columns)
    for path in sorted(routes, key=lambda path: -routes[path].get(judged, 0))[:SLOWEST_SHOWN]:
        measure.row(
            f"`{path}`",
            *(measure.shown(routes[path][size]) if size in routes[path] else "" for size in sizes),
        )
    measure.heading(f"Commands and crowds, on {database}", "Work", *columns)
    for work, figures in others.items():
        measure.row(work, *figures.values())


def _many_pools(site: Site, size: int) -> float:
    specs = [
        {"kind": "pool", "tenant": "team002", "name": f"part{n}", "target": "cray", "count": 1 + size // 2500}
        for n in range(MANY)
    ]
    return measure.once(partial(site.api.ask, *specs))


def _routes(site: Site, request_id: int) -> dict[str, float]:
    """Those that answer a GET."""
    api, browser, times = authorised(f"Bearer {site.api.token}"), site.browser(), {}
    for name, path in json.loads(site.inside(f"print_paths({request_id})")).items():
        get = partial(
            (api if path.startswith("/api/") else browser).get, site.portal.url + path, allow_redirects=False
        )
        if (status := get().status_code) >= 500:
            raise RuntimeError(f"{path} answered {status}.")
        if status == 200:
            times[name] = measure.median(get, 3, 1)
    return times


def _crowd(site: Site, request: dict) -> dict[str, str]:
    """Many people read and comment while a large request syncs."""
    cookies, synced = site.browser().cookies, threading.Event()
    pages = ("/", "/nodes/", "/pools/", f"/requests/{request['id']}/", "/events/")

    def browse(number: int) -> Counter[bool]:
        answers: Counter[bool] = Counter()
        while not synced.is_set() or answers.total() < len(pages):
            page = pages[(number + answers.total()) % len(pages)]
            answers[
                requests.get(site.portal.url + page, cookies=cookies, allow_redirects=False).status_code
                == 200
            ] += 1
        answers[site.api.send("POST", f"requests/{request['id']}/comment/", json={"text": "Seen."}).ok] += 1
        return answers

    with ThreadPoolExecutor(USERS) as threads:
        results = threads.map(browse, range(USERS))
        try:
            site.api.approve(request)
            site.wait_live(request, every=0.5)
        finally:
            synced.set()
        answers = sum(results, Counter())
    return {
        f"Errors with {USERS} users during its sync": f"{answers[False]} of {answers.total():,}",
        "Memory of a web worker afterwards": f"{measure.largest_child_mib(site.portal.pid('web'))} MiB",
    }


def _commands(site: Site, state: Path, size: int) -> dict[str, str]:
    racks, tenant = state / "racks.csv", state / "tenant.yaml"
    racks.write_text("name,rack\n" + "".join(f"{name},hall-2\n" for name in xnames(size // 10)))
    tenant.write_text("- {kind: tenant, name: late}")
    commands: dict[str, list[str | Path]] = {
        "`tenantry --help`": ["--help"],
        "`tenantry addtoken`": ["addtoken", "bench"],
        "`tenantry apply`, one tenant": ["apply", tenant, "--approve"],
        "`tenantry import nodes`, a tenth of the fleet": ["import", "nodes", racks, "--approve"],
        "`tenantry export`": ["export"],
        "`tenantry sync`": ["sync"],
    }
    times = {work: measure.once(partial(site.portal.run, *arguments)) for work, arguments in commands.items()}
    site.portal.stop()
    times["`tenantry serve`, until ready"] = measure.once(site.portal.start)
    return {work: measure.shown(seconds) for work, seconds in times.items()}
