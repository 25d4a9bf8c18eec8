"""No page or API route, found from the router, makes more queries on a larger site."""

import pytest
from django.db import connection

from approvals import actions as requests
from approvals.models import Request
from core.models import Record
from nodes import inventory
from nodes.platforms import Seen
from sync import actions
from tenants import tokens
from tests.fixtures.toy import pool
from tests.safety import examples
from tests.safety.walk import Walk, browser, in_an_hour, routes

pytestmark = pytest.mark.slow
OWNER = {"blue-lead": "owner"}
NAMESPACE = {"kind": "namespace", "tenant": "blue", "target": "k8s", "resource_quota": {"pods": "9"}}
WORDS = {"kind": "pool", "key": "blue/hush-web", "path": "pool", "username": "blue-dev", "name": "nodes"}
FLEETS = {
    "k8s": lambda n: Seen(f"k{n}", role="worker", cpus=8, rack=f"r{n}"),
    "cray": lambda n: Seen(f"x3000c0s19b{n}n0", role="Compute", cpus=8),
    "cloud": lambda n: Seen(
        f"compute{n}", cpus=8, facts={"memory_mb": 8192, "disk_gb": 80, "private": False}
    ),
}


def grow(site, numbers):
    """More of everything: nodes, tenants, pools of blue's and of others, their nodes, requests and holds."""
    for target, node in FLEETS.items():
        inventory.take_in(site.record("target", target), [node(n) for n in range(4 + 4 * numbers.stop)])
    site.apply(*(spec | {"count": 1 + numbers.stop} for spec in examples.BLUES if spec["kind"] == "pool"))
    for n in numbers:
        site.apply(
            {"kind": "tenant", "name": f"team{n}", "members": {"blue-lead": "viewer", f"lead{n}": "owner"}},
            {
                "kind": "tenant",
                "name": "blue",
                "members": {f"dev{m}": "member" for m in range(n + 1)} | OWNER,
            },
            *(
                pool(f"{target}{n}", tenant, target=target, count=1, ends=in_an_hour())
                | ({"tapms_name": f"{tenant}x{n}"} if target == "cray" else {})
                for target in FLEETS
                for tenant in ("blue", f"team{n}")
            ),
            {"kind": "slurm-cluster", "tenant": "blue", "name": f"slurm{n}", "pool": f"cray{n}"},
            {"kind": "server-group", "tenant": "blue", "name": f"group{n}", "target": "cloud", "size": 1},
            NAMESPACE | {"name": f"space{n}"},
            {"kind": "node", "name": f"k{n}", "maintenance": "A fan has failed."},
            {"kind": "rule", "name": f"rule{n}", "approvals": 2, "at_least": {"nodes": 1000}},
        )
        actions.hold(
            site.record("pool", f"blue/k8s{n}"), "Repairs", in_an_hour(), actor=site.user("approver")
        )
        tokens.issue(site.user("blue-lead"), f"token{n}", actor=None)
        site.file(NAMESPACE | {"name": f"asked{n}"}, by="blue-lead")
        requests.comment(Request.objects.earliest("pk"), "Seen.", actor=site.user("admin"))


def query_counts(client, urls):
    counts = {}
    for url in urls:
        made = []
        with connection.execute_wrapper(lambda run, *call, made=made: made.append(call) or run(*call)):
            response = client.get(url)
            response.getvalue()
        if response.status_code == 200:
            counts[url] = len(made)
    return counts


def test_no_route_makes_more_queries_on_a_larger_site(site):
    site.add_tenants()
    examples.page_panels(site)
    originals = list(Record.objects.all())
    grow(site, range(2))
    walk = Walk(site.user("admin"), originals, WORDS, form={}, bodies={})
    walk.pages_only = [record.pk for record in originals]
    readable = [route for route, methods in routes().items() if "GET" in methods and "logout" not in route]
    urls = sorted({url for route in readable for url, _ in walk.urls(route, thorough=True)})
    urls += [f"{url}?format=csv" for url in urls if url.startswith("/api/") and url.count("/") == 4]
    clients = {name: browser(site.user(name)) for name in ("admin", "blue-lead")}
    before = {name: query_counts(client, urls) for name, client in clients.items()}

    grow(site, range(2, 5))

    grown = [
        f"{url} as {name}: {before[name][url]}, then {count}"
        for name, client in clients.items()
        for url, count in query_counts(client, before[name]).items()
        if count > before[name][url]
    ]
    assert not grown, "\n".join(grown)
    assert len(before["admin"]) > 150
    assert len(before["blue-lead"]) > 80
