"""What a tenant can and can't do with its own credentials, and the verdicts that we report."""

import pytest
import yaml

from core.errors import Invalid
from platforms.kubernetes import admission
from platforms.kubernetes.client.api import api_path
from platforms.kubernetes.syntax import CLOSED, POOL
from tests.platforms.kubernetes.lab import ADMISSION, RBAC, eventually, pool

SHARED = {
    "kind": "namespace",
    "tenant": "red",
    "name": "lab",
    "target": "k8s",
    "resource_quota": {"pods": 20},
}
ESCAPES = [
    {"nodeName": "k3"},
    {"tolerations": [{"operator": "Exists"}]},
    {"tolerations": [{"key": POOL, "operator": "Exists"}]},
    {"tolerations": [{"key": POOL, "value": "blue.batch"}]},
    {"tolerations": [{"key": CLOSED, "operator": "Exists"}]},
    {"tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]},
]


def report(site, key="blue/web"):
    url = f"/api/v1/pools/{site.record('pool', key).pk}/confinement/"
    assert site.api("red-lead").get(url).status_code == 404
    return site.api("blue-viewer").get(url).json()[0]


def test_pools_and_shared_namespaces_keep_to_their_nodes(kube, site):
    settings = {
        "namespace_labels": {"team": "blue"},
        "resource_quota": {"pods": 20, "requests.storage": "1024Mi"},
        "per_namespace": {"beta": {"annotations": {"owner": "Web & co"}, "resource_quota": {"pods": 1}}},
    }
    web = pool(nodes="k[1-2]", namespaces=["alpha", "beta"], **settings)
    site.make_live(web, pool("batch", nodes="k3", namespaces=["jobs"]), SHARED)

    assert report(site)["verdict"] == "enforced"
    assert kube.landing("blue-dev", "blue-alpha") <= {"k1", "k2"}
    assert kube.landing("blue-dev", "blue-jobs", 2) == {"k3"}
    assert not kube.landing("red-lead", "red-lab") & {"k1", "k2", "k3", None}
    for escape in ESCAPES:
        assert kube.policy in kube.refusal("blue-dev", "blue-alpha", **escape)
        assert kube.policy in kube.refusal("red-lead", "red-lab", **escape)
    assert kube.refusal("blue-dev", "blue-alpha", nodeSelector={POOL: "blue.batch"})
    assert "PodSecurity" in kube.refusal("blue-dev", "blue-alpha", hostPID=True)
    gpu = {"tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]}
    assert kube.landing("blue-dev", "blue-jobs", 1, **gpu) == {"k3"}
    assert kube.landing("admin", "default", 1, nodeSelector={POOL: "blue.batch"}, **ESCAPES[1]) == {"k3"}

    beta = kube.namespace("blue-beta")["metadata"]
    assert (beta["labels"]["team"], beta["annotations"]["owner"]) == ("blue", "Web & co")
    eventually(lambda: kube.admin.get(api_path("v1", "resourcequotas", "blue-beta", "tenantry"))["status"])
    assert kube.refusal("blue-dev", "blue-beta") == ""
    assert "exceeded quota" in kube.refusal("blue-dev", "blue-beta")


def test_a_stock_cluster_refuses_a_pod_without_the_lines(stock_kube, site):
    site.make_live(pool(nodes="k[1-2]", namespaces=["alpha"]))
    said = report(site)
    assert (said["verdict"], said["plugins"]) == ("manual", ["PodNodeSelector", "PodTolerationRestriction"])
    assert f"must have the nodeSelector {POOL}=blue.web" in stock_kube.refusal("blue-dev", "blue-alpha")
    lines = yaml.safe_load(said["lines"])
    assert stock_kube.landing("blue-dev", "blue-alpha", **lines) <= {"k1", "k2"}
    for escape in ESCAPES:
        assert stock_kube.policy in stock_kube.refusal("blue-dev", "blue-alpha", **lines | escape)
    site.make_live(pool(remove=True))
    assert "must have the nodeSelector" in stock_kube.refusal("admin", "blue-alpha")


def test_nobody_gets_in_where_nothing_confines(stock_kube, site):
    stock_kube.configure(admission_policy="none")
    site.until(site.apply(pool(count=1, namespaces=["alpha"])), "failed")
    assert report(site)["verdict"] == "not-enforced"
    assert "can run anywhere" in site.reasons()
    assert stock_kube.admin.list(api_path(RBAC, "rolebindings", "blue-alpha")) == []


def test_the_verdict_follows_the_cluster(kube, site, monkeypatch):
    monkeypatch.setattr(admission, "FRESH_FOR", 0)
    kube.configure(admission_policy="none")
    site.make_live(pool(count=1, namespaces=["alpha"]))
    assert report(site)["verdict"] == "not-enforced"
    assert "names its node" in report(site)["reason"]

    kube.configure(admission_policy="own", repair_drift=False)
    assert report(site)["verdict"] == "enforced"

    site.make_live(pool(resource_quota={"pods": 0}))
    eventually(lambda: site.sync() or "exceeded quota" in report(site)["reason"])
    assert (report(site)["verdict"], site.status(site.record("pool", "blue/web"))) == ("unknown", "live")

    site.make_live(pool(resource_quota=None))
    eventually(lambda: site.sync() or report(site)["verdict"] == "enforced")
    kube.admin.delete(api_path(ADMISSION, "validatingadmissionpolicybindings", name=kube.policy))
    site.sync()
    assert report(site)["verdict"] == "unknown"


def test_a_cluster_wide_policy_spares_exempt_namespaces(kube, site):
    kube.add_namespace("agents")
    kube.add_namespace("others")
    kube.configure(admission_policy="cluster", exempt_namespaces=["agents"])
    eventually(lambda: kube.policy in kube.refusal("admin", "others", **ESCAPES[1]))
    assert kube.refusal("admin", "others", **ESCAPES[-1]) == ""
    assert kube.refusal("admin", "agents", **ESCAPES[1]) == ""


def test_what_a_requester_may_not_ask_for(kube, site):
    site.apply({"kind": "tenant", "name": "kube", "members": {"blue-lead": "owner"}})
    kube.add_namespace("blue-theirs")
    site.sync()
    refused = [
        {"namespace_labels": {"pod-security.kubernetes.io/enforce": "privileged"}},
        {"namespace_labels": {"tenantry.io/guarded-by": "nobody"}},
        {"namespace_labels": {"team": "not valid"}},
        {"namespace_annotations": {"openshift.io/node-selector": ""}},
        {"per_namespace": {"a": {"annotations": {"scheduler.alpha.kubernetes.io/node-selector": ""}}}},
        {"per_namespace": {"b": {}}},
        {"resource_quota": {"pods": "many"}},
        {"resource_quota": {"cores": 4}},
        {"namespaces": ["system"], "tenant": "kube"},
        {"namespaces": ["theirs"]},
        {"namespaces": ["x" * 60]},
        {"namespaces": ["a", "a"]},
        {"other_namespaces": ["red-lab"]},
        {"tolerations": ["dedicated=red:NoSchedule"]},
        {"selector": "kubernetes.io/os=linux", "count": None},
    ]
    for fields in refused:
        with pytest.raises(Invalid) as raised:
            site.file(pool(count=1, namespaces=["a"]) | fields, by="blue-lead")
        assert list(raised.value.detail["changes"][0]) == list(fields)[:1]
    with pytest.raises(Invalid, match="keeps for itself"):
        site.file(pool(count=1, other_namespaces=["kube-system"], adopt=True))
    with pytest.raises(Invalid, match="resource_quota"):
        site.file(SHARED | {"resource_quota": {}})
    site.file(pool(count=1, namespace_labels={"pod-security.kubernetes.io/enforce": "restricted"}))
