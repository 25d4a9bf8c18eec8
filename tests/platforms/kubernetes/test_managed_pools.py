"""Pools that a cloud or a MachineSet manages, and namespaces that Stakater's operator makes."""

import pytest
import yaml

from approvals import importing
from core.errors import Invalid
from platforms.kubernetes import policy, stakater
from platforms.kubernetes.client.api import api_path
from platforms.kubernetes.discovery import MACHINE
from platforms.kubernetes.resources import MACHINE_API
from platforms.kubernetes.syntax import POOL
from tests.fixtures.site import adoptable
from tests.platforms.kubernetes.lab import pool

TENANTS = api_path(stakater.API_VERSION, "tenants")


def held(site, key="blue/web"):
    return sorted(site.record("pool", key).claims.filter(state="held").values_list("node__name", flat=True))


def test_membership_follows_the_clouds_label(kube, site):
    for name in ("k1", "k2"):
        kube.label(name, {"agentpool": "blue"})
    site.sync()
    site.make_live(pool(selector="agentpool=blue", namespaces=["alpha"]), pool("other", "red", nodes="k6"))
    assert kube.namespace("blue-alpha")["metadata"]["annotations"][policy.STOCK_SELECTOR] == "agentpool=blue"

    kube.label("k1", {"agentpool": None})
    kube.add_node("k7", labels={"agentpool": "blue"})
    site.sync()
    assert held(site) == ["k2", "k7"]
    assert ("agentpool" in kube.labels("k1"), kube.taints("k1")) == (False, set())
    assert kube.landing("blue-dev", "blue-alpha") <= {"k2", "k7"}
    assert kube.landing("admin", "default", 1, nodeSelector={"agentpool": "blue"}) == {None}
    with pytest.raises(Invalid, match="in a pool"):
        site.file(pool("all", selector="kubernetes.io/os=linux"))
    site.make_live(pool(remove=True))
    assert kube.labels("k2")["agentpool"] == "blue"


def test_a_machinesets_new_machines_are_born_into_the_pool(kube, site, reference):
    kube.cluster.install_crd(reference / "kubernetes" / "crds" / "openshift-machineset.yaml")
    kube.ensure_namespace(MACHINE_API)
    theirs = {
        "metadata": {"labels": {"theirs": "kept"}},
        "taints": [{"key": "gpu", "effect": "PreferNoSchedule"}],
    }
    path = kube.add_object(
        "machine.openshift.io/v1beta1",
        "MachineSet",
        "machinesets",
        MACHINE_API,
        "gpu-a",
        {"template": {"spec": theirs}},
    )
    kube.add_node("k7", {MACHINE: f"{MACHINE_API}/gpu-a-x7k2p"})
    site.sync()
    site.make_live(pool(machineset="gpu-a"))

    template = kube.admin.get(path)["spec"]["template"]["spec"]
    assert template["metadata"]["labels"] == {"theirs": "kept", POOL: "blue.web"}
    kube.add_node(
        "k8",
        {MACHINE: f"{MACHINE_API}/gpu-a-b9q4z"},
        labels=template["metadata"]["labels"],
        taints=template["taints"],
    )
    assert kube.landing("admin", "default", 1, nodeSelector={"kubernetes.io/hostname": "k8"}) == {None}
    site.sync()
    assert held(site) == ["k7", "k8"]

    site.make_live(pool(remove=True))
    assert kube.admin.get(path)["spec"]["template"]["spec"] == theirs
    assert (POOL in kube.labels("k8"), kube.taints("k8")) == (False, {"gpu:PreferNoSchedule"})


@pytest.fixture
def examples(reference):
    """The AKS and the OpenShift Tenant, as Stakater's guide prints them."""
    text = (reference / "sources" / "tenant-node-selectors.txt").read_text()
    return [("apiVersion:" + part.partition("\n\n")[0]).encode() for part in text.split("apiVersion:")[1:]]


@pytest.fixture
def operator(kube, reference):
    """Stands in for Stakater's operator: when called, it makes a Tenant's namespaces with their metadata."""
    kube.cluster.install_crd(reference / "kubernetes" / "crds" / "mto-tenant-1.9.1.yaml")
    kube.cleanup.callback(kube.admin.delete, TENANTS)
    kube.configure(namespaces_by="stakater", stakater_quota="small")

    def act():
        for tenant in kube.admin.list(TENANTS):
            listed = tenant["spec"]["namespaces"]
            for name in (f"{tenant['metadata']['name']}-{short}" for short in listed["withTenantPrefix"]):
                layers = [
                    listed["metadata"]["common"],
                    *(one for one in listed["metadata"].get("specific", ()) if name in one["namespaces"]),
                ]
                metadata = {
                    part: {k: v for layer in layers for k, v in layer.get(part, {}).items()}
                    for part in stakater.PARTS
                }
                kube.ensure_namespace(name, **metadata)

    return act


@pytest.mark.parametrize(
    ("number", "distribution", "annotation", "label"),
    [
        (0, "detect", policy.STOCK_SELECTOR, "agentpool"),
        (1, "openshift", policy.OPENSHIFT_SELECTOR, "pool-name"),
    ],
)
def test_stakaters_examples_give_their_stated_result(
    kube, site, operator, examples, number, distribution, annotation, label
):
    for name in ("k1", "k2"):
        kube.label(name, {label: "marketing-pool"})
    kube.configure(distribution=distribution)
    request = site.apply(*importing.importers["manifests"].run(examples[number]).specs)
    site.until(lambda: operator() or site.status(request) == "live")

    tenant = kube.admin.get(f"{TENANTS}/marketing")["spec"]
    assert (tenant["quota"], tenant["namespaces"]["withTenantPrefix"]) == ("quota-sample", ["alpha", "beta"])
    assert tenant["namespaces"]["metadata"]["common"]["annotations"][annotation] == f"{label}=marketing-pool"
    # This API server lacks OpenShift's plugin, so pods there must carry the selector themselves.
    carried = {"nodeSelector": {label: "marketing-pool"}} if distribution == "openshift" else {}
    assert kube.landing("admin", "marketing-beta", **carried) <= {"k1", "k2"}
    assert bool(kube.refusal("admin", "marketing-beta")) is bool(carried)


def test_a_tenants_pools_share_one_stakater_tenant(kube, site, operator):
    request = site.apply(
        pool(nodes="k1", namespaces=["alpha"]), pool("batch", nodes="k2", namespaces=["jobs"])
    )
    site.until(lambda: operator() or site.status(request) == "live")
    assert kube.landing("admin", "blue-alpha", 2) == {"k1"}
    assert kube.landing("admin", "blue-jobs", 2) == {"k2"}
    before = kube.admin.get(f"{TENANTS}/blue")["spec"]
    assert before["accessControl"]["editors"] == {"users": ["blue-dev"]}

    site.make_live(pool("batch", remove=True))
    assert kube.admin.get(f"{TENANTS}/blue")["spec"] == before
    site.make_live(pool(remove=True))
    assert kube.admin.list(TENANTS) == []
    assert before["namespaces"]["onDeletePurgeNamespaces"] is False


def test_namespaces_confined_by_hand_can_be_adopted(kube, site):
    kube.label("k5", {"pool-name": "green"})
    kube.add_namespace("green-app", annotations={policy.STOCK_SELECTOR: "pool-name=green"})
    site.sync()
    site.make_live(*adoptable(site.record("target", "k8s"))["Namespaces of green: green-app"])
    assert held(site, "green/green") == ["k5"]
    assert kube.landing("admin", "green-app", 2) == {"k5"}
    assert kube.policy in kube.refusal("admin", "green-app", nodeName="k1")

    read = importing.importers["manifests"].run
    head = {"apiVersion": f"{stakater.GROUP}/v1beta1", "kind": "Tenant", "metadata": {"name": "teal"}}
    old = {
        "namespaces": ["a"],
        "owners": {"users": ["blue-lead"]},
        "commonMetadata": {"annotations": {policy.STOCK_SELECTOR: "a=1"}},
    }
    tenant, made = read(yaml.dump(head | {"spec": old}).encode()).specs
    assert (tenant["members"], made["selector"], made["namespaces"]) == ({"blue-lead": "owner"}, "a=1", ["a"])
    for spec, problem in (
        (old | {"storageClasses": {"allowed": ["x"]}}, "would lose"),
        ({"namespaces": "a"}, "not laid out"),
    ):
        with pytest.raises(Invalid, match=problem):
            read(yaml.dump(head | {"spec": spec}).encode())
