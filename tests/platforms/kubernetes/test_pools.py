"""A pool's life on a real control plane."""

import threading

import pytest

from approvals import drift
from core.errors import Invalid
from core.models import Event
from nodes.models import Claim
from platforms.kubernetes import objects, watching
from platforms.kubernetes.client.api import NODES, Kubernetes, api_path
from platforms.kubernetes.syntax import CLOSED, POOL
from sync import actions
from sync.clients import client_for
from sync.reconciler import reconcile
from tests.platforms.kubernetes.lab import RBAC, eventually, pool, serial

THEIRS = {"key": "theirs", "value": "kept", "effect": "PreferNoSchedule"}
TAINT = f"{POOL}=blue.web:NoSchedule"


def test_discovery_reads_hardware_and_offers_no_control_plane(kube, site):
    labels = {"topology.kubernetes.io/rack": "r7", "nvidia.com/gpu.product": "NVIDIA-A100"}
    kube.add_node("k-gpu", gpus=4, cpus=64, memory_gib=512, labels=labels)
    kube.add_node("k-master", role="control-plane")
    kube.configure(offer="all")
    sightings = site.record("target", "k8s").sightings
    gpu = sightings.get(name="k-gpu")
    assert (gpu.offered, gpu.role, gpu.state) == (True, "worker", "Ready")
    assert (gpu.node.cpus, gpu.node.memory_gib, gpu.node.gpus, gpu.node.rack) == (64, 512, 4, "r7")
    assert not sightings.get(name="k-master").offered
    assert not Event.objects.filter(action="resource.written").exists()
    kube.admin.delete(f"{NODES}/k-gpu")
    site.sync()
    assert sightings.get(name="k-gpu").missing_since


def test_the_check_names_a_missing_right(kube, site):
    kube.cluster.kubectl(
        "create", "clusterrolebinding", "watcher", "--clusterrole=tenantry-observe", "--user=green-viewer"
    )
    kube.cleanup.callback(kube.admin.delete, api_path(RBAC, "clusterrolebindings", name="watcher"))
    kube.configure(
        credentials=site.credential("watcher", kube.cluster.kubeconfig("green-viewer").read_text()),
        observe_only=True,
    )
    site.until(site.apply({"kind": "target", "name": "k8s", "observe_only": False}), "failed")
    assert "lacks the right to patch nodes" in site.reasons()


def test_a_pool_from_request_to_removal(kube, site):
    kube.admin.merge(
        f"{NODES}/k1", {"metadata": {"labels": {"theirs": "kept"}}, "spec": {"taints": [THEIRS]}}
    )
    before = kube.labels("k1"), kube.taints("k1")
    request = pool(nodes="k[1-2]", namespaces=["alpha", "beta"], resource_quota={"pods": 50})
    site.make_live(request, by="blue-lead")

    assert kube.landing("blue-dev", "blue-alpha") <= {"k1", "k2"}
    assert not kube.landing("admin", "default", 12) & {"k1", "k2", None}
    assert "forbidden" in kube.refusal("blue-viewer", "blue-alpha")
    assert "forbidden" in kube.refusal("red-lead", "blue-beta")

    kube.label("k2", {POOL: None})
    kube.admin.merge(f"{NODES}/k1", {"spec": {"taints": [THEIRS]}})
    kube.admin.delete(api_path(RBAC, "rolebindings", "blue-beta", "tenantry-edit"))
    site.sync()
    assert (kube.labels("k2")[POOL], TAINT in kube.taints("k1")) == ("blue.web", True)
    assert kube.landing("blue-dev", "blue-beta") <= {"k1", "k2"}

    writes = Event.objects.filter(action="resource.written")
    count = writes.count()
    site.sync()
    assert writes.count() == count

    kept = kube.submit("blue-dev", "blue-alpha")
    site.make_live(pool(remove=True))
    assert (kube.labels("k1"), kube.taints("k1")) == before
    assert objects.mark_of(kube.admin.get(f"{NODES}/k1")) is None
    assert not Claim.objects.exclude(state="ended").exists()
    assert kube.admin.find(kept)
    assert kube.landing("admin", "blue-alpha", 1) == {None}
    assert "forbidden" in kube.refusal("blue-dev", "blue-alpha")


def test_growing_shrinking_and_accepting_drift(kube, site):
    site.make_live(pool(count=2))
    site.make_live(pool(nodes="K[2-4]"))
    assert [POOL in kube.labels(f"k{number}") for number in range(1, 5)] == [False, True, True, True]
    kube.configure(repair_drift=False)
    kube.label("k4", {POOL: None})
    site.sync()
    record = site.record("pool", "blue/web")
    assert site.status(record) == "drifted"
    site.until(site.approve(drift.accept(record, actor=site.user("admin"))))
    assert kube.taints("k4") == set()


def test_taints_written_at_the_same_moment_survive(kube, site, monkeypatch):
    merge, once = Kubernetes.merge, threading.Lock()

    def racing(client, path, patch, **options):
        if once.acquire(blocking=False):
            merge(kube.admin, path, {"spec": {"taints": [THEIRS]}})
        return merge(client, path, patch, **options)

    monkeypatch.setattr(Kubernetes, "merge", racing)
    site.make_live(pool(nodes="k1"))
    assert kube.taints("k1") == {TAINT, "theirs=kept:PreferNoSchedule"}


def test_a_node_that_registers_again_is_put_back_without_a_pass(kube, portal):
    admin = portal.account("site-admin", "admin")
    (portal.credentials / "k8s").write_text(kube.cluster.kubeconfig().read_text())
    admin.apply(
        {"kind": "target", "name": "k8s", "type": "kubernetes", "credentials": "k8s", "interval": 3600}
    )
    admin.apply(pool("infra", None, nodes="k1"))

    def watching():
        kube.add_node(f"late{next(serial)}")
        return admin.rows("nodes/", q="late")

    eventually(watching)
    kube.admin.delete(f"{NODES}/k1")
    kube.add_node("k1")
    eventually(lambda: kube.labels("k1").get(POOL) == "infra")


def test_a_parked_node_that_registers_again_is_closed_without_a_survey(kube, site, monkeypatch):
    target = site.record("target", "k8s")
    target.sightings.filter(name="k1").update(parked=True)
    kube.admin.delete(f"{NODES}/k1")
    site.sync()
    monkeypatch.setattr(watching, "SECONDS", 1)
    list(watching.changed_nodes(target, client_for(target)))
    kube.add_node("k1")
    assert next(watching.changed_nodes(target, client_for(target))) == ("Node", "k1")
    reconcile(target.pk)
    assert f"{CLOSED}:NoSchedule" in kube.taints("k1")


def test_a_node_that_is_gone_is_not_created(kube, site):
    site.make_live(pool(nodes="k1"))
    kube.admin.delete(f"{NODES}/k1")
    site.sync()
    assert kube.admin.find(f"{NODES}/k1") is None
    assert site.status(site.record("pool", "blue/web")) != "live"
    site.make_live(pool(remove=True))


def test_taking_access_away_reaches_the_cluster(kube, site):
    site.make_live(pool(count=1, namespaces=["alpha"]))
    actions.remove_member(site.record("tenant", "blue"), "blue-dev", actor=site.user("blue-lead"))
    site.until(lambda: "forbidden" in kube.refusal("blue-dev", "blue-alpha"))
    kube.configure(group_name="{tenant}-{role}s")
    site.sync()
    binding = kube.admin.get(api_path(RBAC, "rolebindings", "blue-alpha", "tenantry-admin"))
    assert [(one["kind"], one["name"]) for one in binding["subjects"]] == [("Group", "blue-owners")]


def test_a_namespace_in_the_way_is_a_conflict_until_adopted(kube, site):
    request = site.file(pool(count=1, namespaces=["old"]))
    kube.add_namespace("blue-old", labels={"theirs": "kept"})
    site.until(site.approve(request), "failed")
    assert kube.admin.list(api_path(RBAC, "rolebindings", "blue-old")) == []
    site.make_live(pool(adopt=True))
    assert kube.namespace("blue-old")["metadata"]["labels"]["theirs"] == "kept"
    assert kube.landing("blue-dev", "blue-old", 2) == {"k1"}
    with pytest.raises(Invalid, match="only an admin"):
        site.file(pool(namespaces=["old", "other"]), by="blue-lead")


def test_a_namespace_left_behind_is_no_other_tenants_to_take(kube, site):
    site.apply({"kind": "tenant", "name": "blue-a"})
    site.make_live(pool(count=1, namespaces=["a-b"]))
    rival = pool(tenant="blue-a", count=1, namespaces=["b"])
    with pytest.raises(Invalid, match="taken"):
        site.file(rival)
    site.make_live(pool(remove=True))
    site.record("target", "k8s").facts.filter(name="namespaces").delete()  # as if not surveyed yet
    site.until(site.apply(rival), "failed")
    assert kube.namespace("blue-a-b")["metadata"]["labels"]["tenantry.io/tenant"] == "blue"
    site.make_live(rival | {"remove": True})
    site.make_live(pool("again", count=1, namespaces=["a-b"]))
