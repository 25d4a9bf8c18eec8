"""Placement against OpenShift's real CRDs. No operator runs, so the tests create the pods."""

import pytest
import yaml

from core.errors import Invalid
from platforms.kubernetes.client.api import api_path
from platforms.kubernetes.labels import INFRA
from platforms.kubernetes.openshift.locations import LOGGING
from platforms.kubernetes.syntax import POOL
from tests.platforms.kubernetes.lab import pool

CRDS = ["ingresscontroller", "imageregistry-config", "clusterlogging-5.9", "clusterlogforwarder-6"]
VERSION = api_path("config.openshift.io/v1", "clusterversions", name="version")
MONITORING = api_path("v1", "configmaps", "openshift-monitoring", "cluster-monitoring-config")
PLACEMENT = {"kind": "placement", "name": "infra", "pool": "infra"}
OLD = {"nodeSelector": {"old": "key"}, "tolerations": [{"key": "theirs", "operator": "Exists"}]}
CONFIG = """\
# Agreed with the storage team.
prometheusK8s:
  retention: 15d
  externalLabels: {ticket: "0123"}
  nodeSelector:
    old: "yes"
"""


def loose_crd(group, kind, plural, scope):
    """A CRD that accepts any field, for kinds whose real CRD the tests don't have."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


@pytest.fixture(scope="module")
def crds(cluster, reference):
    for name in CRDS:
        cluster.install_crd(reference / "kubernetes" / "crds" / f"openshift-{name}.yaml")
    cluster.install_crd(loose_crd("config.openshift.io", "ClusterVersion", "clusterversions", "Cluster"))
    cluster.install_crd(loose_crd("loki.grafana.com", "LokiStack", "lokistacks", "Namespaced"))


@pytest.fixture
def run_version(crds, kube, site):
    for name in ("ingress-operator", "ingress", "monitoring", "logging"):
        kube.ensure_namespace(f"openshift-{name}")
    kube.add_object("config.openshift.io/v1", "ClusterVersion", "clusterversions", "", "version", {})

    def run(version):
        kube.admin.merge(VERSION, {"status": {"history": [{"state": "Completed", "version": version}]}})
        site.sync()

    return run


def add_router(kube, spec):
    return kube.add_object(
        "operator.openshift.io/v1",
        "IngressController",
        "ingresscontrollers",
        "openshift-ingress-operator",
        "default",
        spec,
    )


def configure_monitoring(kube, data):
    collection, _, name = MONITORING.rpartition("/")
    kube.admin.create(collection, {"metadata": {"name": name}, "data": data})


def monitoring(kube):
    return yaml.safe_load(kube.admin.get(MONITORING)["data"]["config.yaml"])


def test_hpes_router_example_gives_its_stated_result(kube, site, run_version):
    router = add_router(kube, {"replicas": 2})
    old_pod = kube.submit("admin", "openshift-ingress", {"name": "router-default-old"}, nodeName="k1")
    run_version("4.2.0")
    site.make_live(
        {"kind": "node-labels", "name": "infra", "target": "k8s", "nodes": "k[3-5]", "roles": ["infra"]}
    )
    site.sync()
    request = site.apply(
        pool("infra", None, selector=f"{INFRA}=", exclusive=False), PLACEMENT | {"components": ["router"]}
    )
    site.until(lambda: "to move 1 pod from k1" in site.reasons())
    placed = kube.admin.get(router)["spec"]["nodePlacement"]
    assert placed == {"nodeSelector": {"matchLabels": {INFRA: ""}}}

    node = kube.bound(
        kube.submit(
            "admin",
            "openshift-ingress",
            {"name": "router-default-new"},
            nodeSelector=placed["nodeSelector"]["matchLabels"],
        )
    )
    kube.admin.delete(old_pod, grace_seconds=0)
    site.until(request)
    assert node in {"k3", "k4", "k5"}
    pods = site.api("approver").get(f"/api/v1/placements/{site.record('placement', 'infra').pk}/pods/").json()
    assert pods == [{"component": "router", "pod": "router-default-new", "node": node, "on_pool": True}]
    with pytest.raises(Invalid, match="Not found on k8s: registry"):
        site.file(PLACEMENT | {"components": ["registry"]})


def test_everything_moves_and_is_restored(kube, site, run_version):
    logging = {
        "logStore": {"type": "elasticsearch", "elasticsearch": {"nodeCount": 3, **OLD}},
        "visualization": {"type": "kibana"},
        "collection": {"type": "vector"},
    }
    paths = [
        add_router(kube, {"nodePlacement": OLD | {"nodeSelector": {"matchLabels": {"old": "key"}}}}),
        kube.add_object(
            "imageregistry.operator.openshift.io/v1",
            "Config",
            "configs",
            "",
            "cluster",
            {"replicas": 1, **OLD},
        ),
        kube.add_object(
            "logging.openshift.io/v1", "ClusterLogging", "clusterloggings", LOGGING, "instance", logging
        ),
    ]
    before = [kube.admin.get(path)["spec"] for path in paths]
    configure_monitoring(kube, {"config.yaml": CONFIG})
    run_version("4.10.3")
    taint = {
        "kind": "node-labels",
        "name": "infra",
        "target": "k8s",
        "pool": "infra",
        "taints": [f"{INFRA}=yes:NoSchedule"],
    }
    site.make_live(pool("infra", None, nodes="k[1-2]"), taint, PLACEMENT)

    router, registry, logs = (kube.admin.get(path)["spec"] for path in paths)
    config = monitoring(kube)
    assert router["nodePlacement"]["nodeSelector"] == {"matchLabels": {POOL: "infra"}}
    assert OLD["tolerations"][0] in registry["tolerations"]
    for part in (
        registry,
        logs["logStore"]["elasticsearch"],
        logs["visualization"]["kibana"],
        config["prometheusK8s"],
        config["grafana"],
    ):
        fields = {name: part[name] for name in OLD}
        assert kube.landing("admin", "openshift-monitoring", 2, **fields) <= {"k1", "k2"}
    assert set(logs["collection"]) == {"type", "tolerations"}
    assert config["prometheusK8s"]["externalLabels"] == {"ticket": "0123"}

    run_version("4.16.1")
    assert monitoring(kube).keys() ^ config.keys() == {
        "grafana",
        "k8sPrometheusAdapter",
        "metricsServer",
        "monitoringPlugin",
    }

    site.make_live(PLACEMENT | {"remove": True})
    assert [kube.admin.get(path)["spec"] for path in paths] == before
    assert monitoring(kube) == yaml.safe_load(CONFIG)
    assert "# Agreed with" in kube.admin.get(MONITORING)["data"]["config.yaml"]


def test_todays_logging_and_a_config_map_that_is_absent_or_broken(kube, site, run_version):
    forwarding = {
        "serviceAccount": {"name": "collector"},
        "outputs": [{"name": "out", "type": "http", "http": {"url": "https://logs.example.org"}}],
        "pipelines": [{"name": "all", "inputRefs": ["application"], "outputRefs": ["out"]}],
    }
    forwarder = kube.add_object(
        "observability.openshift.io/v1",
        "ClusterLogForwarder",
        "clusterlogforwarders",
        LOGGING,
        "logs",
        forwarding,
    )
    loki = kube.add_object(
        "loki.grafana.com/v1", "LokiStack", "lokistacks", LOGGING, "loki", {"size": "1x.small"}
    )
    run_version("4.19.0")
    site.make_live(pool("infra", None, nodes="k[1-2]"), PLACEMENT)
    assert list(kube.admin.get(forwarder)["spec"]["collector"]) == ["tolerations"]
    assert kube.admin.get(loki)["spec"]["template"]["ingester"]["nodeSelector"] == {POOL: "infra"}
    assert "metricsServer" in monitoring(kube)
    site.make_live(PLACEMENT | {"remove": True})
    assert kube.admin.find(MONITORING) is None

    broken = {"config.yaml": "password: [s3cret"}
    configure_monitoring(kube, broken)
    site.until(site.apply(PLACEMENT), "failed")
    assert "is not valid" in site.reasons()
    assert kube.admin.get(MONITORING)["data"] == broken
