"""Nodes on which other tenants' pods still run."""

from datetime import timedelta

from django.utils import timezone

from nodes.models import Pool
from platforms.kubernetes.client.api import api_path
from platforms.kubernetes.syntax import CLOSED, POOL
from sync.models import Resource
from tests.platforms.kubernetes.lab import CONTAINERS, pool

RED = pool("old", "red", nodes="k[1-2]", namespaces=["db"])
BLUE = pool(nodes="k[1-2]", namespaces=["alpha"])
RUNNING = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def run_on_k1(kube):
    metadata = {"name": "ledger", "labels": {"app": "ledger"}}
    path = kube.submit("red-lead", "red-db", metadata, nodeSelector={"kubernetes.io/hostname": "k1"})
    assert kube.bound(path) == "k1"
    kube.admin.merge(f"{path}/status", RUNNING)  # as its kubelet would
    return path


def finish_eviction(kube, site, path):
    site.until(lambda: "deletionTimestamp" in kube.admin.get(path)["metadata"])
    assert POOL not in kube.labels("k1")
    kube.admin.delete(path, grace_seconds=0)  # as its kubelet would


def test_a_move_evicts_what_the_plan_showed_within_its_budget(kube, site):
    site.make_live(RED)
    path = run_on_k1(kube)
    selector = {"matchLabels": {"app": "ledger"}}
    budget = api_path("policy/v1", "poddisruptionbudgets", "red-db")
    kube.admin.create(
        budget, {"metadata": {"name": "one"}, "spec": {"minAvailable": 1, "selector": selector}}
    )
    kube.add_namespace("agents")
    for name, tolerations in (("picky", []), ("everywhere", [{"operator": "Exists"}])):
        template = {
            "metadata": {"labels": {"app": name}},
            "spec": {"containers": CONTAINERS, "tolerations": tolerations},
        }
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
        kube.admin.create(
            api_path("apps/v1", "daemonsets", "agents"), {"metadata": {"name": name}, "spec": spec}
        )
    site.sync()

    request = site.file(RED | {"nodes": "k3"}, BLUE)
    assert request.plan["confirm"]
    assert "red-db/ledger" in site.notes(request)
    assert "off its nodes: agents/picky." in site.notes(request)
    site.approve(request)
    site.until(lambda: "disruption budget" in site.reasons() and POOL in kube.labels("k2"))
    assert "deletionTimestamp" not in kube.admin.get(path)["metadata"]
    assert f"{CLOSED}:NoSchedule" in kube.taints("k1")

    record = site.record("pool", "blue/web")
    client = site.api("blue-lead")
    seen_by_blue = [
        client.get(f"/api/v1/{url}").content.decode()
        for url in (f"requests/{request.pk}/", "resources/", "events/")
    ]
    assert not [text for text in seen_by_blue if "ledger" in text or "red-db" in text]
    for user, shown in (("approver", True), ("blue-lead", False)):
        client.force_login(site.user(user))
        assert ("red-db/ledger" in client.get(record.get_absolute_url()).content.decode()) is shown

    kube.admin.delete(f"{budget}/one")
    finish_eviction(kube, site, path)
    site.until(request)
    assert kube.landing("blue-dev", "blue-alpha", 1, nodeSelector={"kubernetes.io/hostname": "k1"}) == {"k1"}


def test_pods_that_no_plan_showed_are_waited_for_not_evicted(kube, site):
    site.make_live(RED)
    path = run_on_k1(kube)
    site.make_live(RED | {"remove": True})
    site.sync()
    site.record("target", "k8s").facts.filter(name="pods").delete()  # as if not surveyed yet
    request = site.apply(pool(nodes="k[1-2]"))
    assert not request.plan["confirm"]
    assert f"label:{POOL}" not in Resource.objects.get(key="k1").wanted
    site.until(
        lambda: "1 pod of other tenants to leave k1" in site.reasons() and POOL not in kube.labels("k1")
    )
    site.sync()
    assert "deletionTimestamp" not in kube.admin.get(path)["metadata"]

    again = site.apply(pool())
    assert "red-db/ledger" in site.notes(again)
    finish_eviction(kube, site, path)
    site.until(again)
    assert kube.taints("k1") == {f"{POOL}=blue.web:NoSchedule"}


def test_a_lease_ends_without_killing_work_until_an_admin_says_so(kube, site):
    site.make_live(RED | {"ends": (timezone.now() + timedelta(days=1)).isoformat()})
    path = run_on_k1(kube)
    Pool.objects.update(ends=timezone.now())
    site.until(lambda: kube.taints("k2") == set() and "1 pod of the tenant to leave k1" in site.reasons())
    assert "deletionTimestamp" not in kube.admin.get(path)["metadata"]
    assert kube.landing("red-lead", "red-db", 1) == {None}

    site.approve(site.file({"kind": "eviction", "tenant": "red", "name": "old"}, by="red-lead"), by="admin")
    finish_eviction(kube, site, path)
    site.until(lambda: kube.taints("k1") == set())
