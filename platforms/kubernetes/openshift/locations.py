"""Where an OpenShift cluster keeps the placement of its own components, which varies by version."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from core.specs import Values
from platforms.kubernetes import fields
from platforms.kubernetes.client import Client
from platforms.kubernetes.client.terms import Object, api_path
from platforms.kubernetes.objects import key_of
from platforms.kubernetes.openshift.components import (
    Forwarder,
    Logging,
    Loki,
    Monitoring,
    Registry,
    Router,
    Setting,
)
from sync.drivers.errors import Cause, TargetError
from sync.models import Target


class Place(NamedTuple):
    """A part of an object that takes a `nodeSelector` and `tolerations`."""

    type: str
    key: str
    path: str
    pods: str  # namespace/name-prefix. Empty for log collectors, which must stay on every node.


# Each monitoring component: how its pods' names start, and the first and last minor version of OpenShift 4
# that has it. The operator refuses a component that it does not know.
EVER = 999
MONITORING = {
    "prometheusOperator": ("prometheus-operator", 0, EVER),
    "prometheusK8s": ("prometheus-k8s", 0, EVER),
    "alertmanagerMain": ("alertmanager-main", 0, EVER),
    "kubeStateMetrics": ("kube-state-metrics", 0, EVER),
    "openshiftStateMetrics": ("openshift-state-metrics", 0, EVER),
    "telemeterClient": ("telemeter-client", 0, EVER),
    "thanosQuerier": ("thanos-querier", 5, EVER),
    "grafana": ("grafana", 0, 10),
    "k8sPrometheusAdapter": ("prometheus-adapter", 0, 15),
    "monitoringPlugin": ("monitoring-plugin", 14, EVER),
    "metricsServer": ("metrics-server", 16, EVER),
}
LOKI_PARTS = (
    "compactor",
    "distributor",
    "gateway",
    "indexGateway",
    "ingester",
    "querier",
    "queryFrontend",
    "ruler",
)
LOGGING = "openshift-logging"


def _router(client: Client, target: Target) -> Iterator[Place]:
    if (key := "openshift-ingress-operator/default") in _objects(client, target, Router):
        yield Place(Router.name, key, "spec.nodePlacement", "openshift-ingress/router-default-")


def _registry(client: Client, target: Target) -> Iterator[Place]:
    if "cluster" in _objects(client, target, Registry):
        yield Place(Registry.name, "cluster", "spec", "openshift-image-registry/image-registry-")


def _monitoring(client: Client, target: Target) -> Iterator[Place]:
    if not client.find(api_path("v1", "namespaces", name="openshift-monitoring")):
        return
    version = re.match(r"(\d+)\.(\d+)", target.fact("openshift", ""))
    minor = version and (int(version[2]) if version[1] == "4" else EVER)
    for component, (pods, first, last) in MONITORING.items():
        if (first, last) == (0, EVER) or (minor is not None and first <= minor <= last):
            key = "openshift-monitoring/cluster-monitoring-config"
            yield Place(Monitoring.name, key, component, f"openshift-monitoring/{pods}-")


def _logging(client: Client, target: Target) -> Iterator[Place]:
    for key, instance in _objects(client, target, Logging).items():
        viewer = fields.get(instance, "spec.visualization") or {}
        collector = (
            "spec.collection.logs.fluentd"
            if fields.get(instance, "spec.collection.logs")
            else "spec.collection"
        )
        parts = (
            (
                "spec.logStore.elasticsearch",
                "elasticsearch-",
                fields.get(instance, "spec.logStore.type") == "elasticsearch",
            ),
            ("spec.visualization.kibana", "kibana-", viewer.get("type") == "kibana"),
            (
                "spec.visualization",
                "logging-view-plugin-",
                viewer.get("type") == "ocp-console" or "nodeSelector" in viewer,
            ),
            ("spec.curation.curator", "curator-", fields.get(instance, "spec.curation.curator")),
            (collector, "", fields.get(instance, "spec.collection")),
        )
        for path, pods, used in parts:
            if used and key == f"{LOGGING}/instance":
                yield Place(Logging.name, key, path, pods and f"{LOGGING}/{pods}")
    for key in _objects(client, target, Forwarder):
        if key.startswith(f"{LOGGING}/"):
            yield Place(Forwarder.name, key, "spec.collector", "")
    for key in _objects(client, target, Loki):
        if key.startswith(f"{LOGGING}/"):
            yield from (Place(Loki.name, key, f"spec.template.{part}", f"{key}-") for part in LOKI_PARTS)


def _objects(client: Client, target: Target, type: type[Setting]) -> dict[str, Object]:
    if type.api_version.partition("/")[0] not in target.fact("api_groups", ()):
        return {}
    try:
        return {key_of(found): found for found in client.each(api_path(type.api_version, type.plural))}
    except TargetError as error:
        if error.cause not in (Cause.MISSING, Cause.RIGHTS):  # the rights for placement are optional
            raise
        return {}


COMPONENTS: dict[str, Callable[[Client, Target], Iterator[Place]]] = {
    "router": _router,
    "registry": _registry,
    "monitoring": _monitoring,
    "logging": _logging,
}


def survey(target: Target, client: Client) -> Values:
    """Find each component's places. One that is not found keeps its old ones, so it isn't moved back."""
    found = {name: [list(place) for place in find(client, target)] for name, find in COMPONENTS.items()}
    return {"places": target.fact("places", {}) | {name: own for name, own in found.items() if own}}


def places(target: Target) -> dict[str, list[Place]]:
    return {name: [Place(*place) for place in own] for name, own in target.fact("places", {}).items()}
