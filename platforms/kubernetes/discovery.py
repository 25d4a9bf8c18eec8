"""What a survey learns of a cluster's Nodes, and of what the cluster can do."""

from datetime import timedelta

from django.utils import timezone

from core.models import Site
from core.specs import Values
from nodes.models import Sighting
from nodes.platforms import Seen
from platforms.kubernetes.client import Client
from platforms.kubernetes.client.terms import NODES, Object, api_path
from platforms.kubernetes.objects import key_of, mark_of
from platforms.kubernetes.syntax import POOL, ROLE, matches, parse_selector, quantity
from platforms.kubernetes.target import ClusterSpec
from sync.models import Target
from sync.rendering import render

ADMISSION = "admissionregistration.k8s.io/v1"
CLUSTER_VERSION = api_path("config.openshift.io/v1", "clusterversions", name="version")
CONTROL_PLANE = {"control-plane", "master", "etcd"}
GPUS = ("nvidia.com/gpu", "amd.com/gpu", "gpu.intel.com/i915")
MACHINE = "machine.openshift.io/machine"
NOISY_LABELS = ("feature.node.kubernetes.io/cpu-cpuid.", "nvidia.com/gfd.timestamp", POOL)
SOON = timedelta(seconds=3)  # so that changes which come together are surveyed together


def survey_soon(target: Target, delay: timedelta = SOON) -> None:
    soon = timezone.now() + delay
    if target.survey_due_at > soon:
        Target.objects.filter(pk=target.pk, survey_due_at__gt=soon).update(survey_due_at=soon)
        target.survey_due_at = soon


def close_if_parked(target: Target, name: str) -> None:
    """Taint a parked Node as soon as it registers. By the next survey, pods could be running on it."""
    if (awaited := target.sightings.filter(name=name, parked=True).exclude(missing_since=None)).exists():
        with Site.lock():
            awaited.update(missing_since=None, healthy=False)  # the survey says whether it is up
            render([target.pk])


def selected(target: Target, selector: str) -> list[Sighting]:
    terms = parse_selector(selector)
    return [one for one in target.sightings.filter(missing_since=None) if matches(terms, one.labels)]


def discover(target: Target, client: Client) -> tuple[list[Seen], Values]:
    installation = Site.get().installation
    nodes = [_seen(node, target, installation) for node in client.each(NODES)]
    groups = sorted(group["name"] for group in client.get("/apis")["groups"])
    served = [resource["name"] for resource in (client.find(f"/apis/{ADMISSION}") or {}).get("resources", ())]
    return nodes, {
        "api_groups": groups,
        "admission_policies": "validatingadmissionpolicies" in served,
        "openshift": _openshift_version(client) if "config.openshift.io" in groups else "",
    }


def _openshift_version(client: Client) -> str:
    """The last completed version: during an upgrade, the old operators may still reject newer fields."""
    status = (client.find(CLUSTER_VERSION) or {}).get("status", {})
    completed = [entry for entry in status.get("history") or () if entry.get("state") == "Completed"]
    return str((completed or [status.get("desired", {})])[0].get("version", ""))


def _seen(node: Object, target: Target, installation: str) -> Seen:
    metadata, status = node["metadata"], node.get("status", {})
    labels, capacity = metadata.get("labels", {}), status.get("capacity", {})
    roles = sorted(key.removeprefix(ROLE) for key in labels if key.startswith(ROLE))
    ready = any(c["type"] == "Ready" and c["status"] == "True" for c in status.get("conditions", ()))
    cordoned = node.get("spec", {}).get("unschedulable", False)
    reserved = ""
    if CONTROL_PLANE.intersection(roles):
        reserved = "It runs the control plane."
    elif labels.get("kubernetes.azure.com/mode") == "system":
        reserved = "It is in the cluster's system node pool."
    elif mark_of(node) not in (None, installation):
        reserved = "Another installation of Tenantry manages it."
    # A MachineSet names its machines after itself, with a random ending.
    machineset = metadata.get("annotations", {}).get(MACHINE, "").rpartition("/")[2].rpartition("-")[0]

    def amount(resource: str) -> float:
        return float(quantity(capacity.get(resource, "")) or 0)

    # With time slicing, the capacity counts each card many times.
    cards = labels.get("nvidia.com/gpu.count", "")
    return Seen(
        name=key_of(node),
        role=",".join(roles)[:100],
        state=("Ready" if ready else "NotReady") + (",SchedulingDisabled" if cordoned else ""),
        healthy=ready and not cordoned,
        reserved=reserved,
        uuid=status.get("nodeInfo", {}).get("systemUUID", "")[:64],
        rack=labels.get(ClusterSpec.of(target).rack_label) or labels.get("rack", ""),
        cpus=round(amount("cpu")),
        memory_gib=round(amount("memory") / 2**30),
        gpus=int(cards if cards.isdecimal() and len(cards) < 5 else sum(map(amount, GPUS))),
        gpu_model=labels.get("nvidia.com/gpu.product", ""),
        labels={key: value for key, value in labels.items() if not key.startswith(NOISY_LABELS)},
        facts={"machineset": machineset} if machineset else {},
    )
