"""Commit, deploy, then label. A node labelled before the deploy would run with the base options."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

from django.conf import settings

from core import hostlist, yamlio
from core.specs import digest_of
from core.text import brief
from core.wants import Want
from nodes.pci import iommu
from platforms.git.specs import GitSpec
from platforms.kubernetes.resources import node_fields
from platforms.nova_config.models import Deployment
from platforms.nova_config.specs import DeploymentSpec
from platforms.nova_config.values_file import FILTER, FILTERS_KEY, OVERRIDES_KEY, value_at, with_keys
from sync import steps
from sync.models import Resource
from sync.types import Observed, ResourceType, Session, Sort

PARTS = ("pci-alias", "nova-profile", "nova-host", "nova-scheduler")
KINDS = ("nova-deployment", *PARTS)


class Deployed(ResourceType):
    """The last resource, so its facts describe what is running. A deployment's parts share its status."""

    name = "nova-release"
    sort = Sort.LOCAL

    def read(self, session: Session, resources: list[Resource]) -> dict[str, Observed]:
        return {resource.key: Observed(facts=resource.wanted) for resource in resources}


def facts(deployment: Deployment, type: str) -> dict:
    resources = deployment.home.resources.filter(type=type, key=deployment.name)
    return resources.values_list("facts", flat=True).first() or {}


def is_deployed(deployment: Deployment) -> bool:
    if deployment.by_command:
        return facts(deployment, "nova-deploy").get("revision") == deployment.revision
    return not deployment.revision or f"deploy-{deployment.revision}" in steps.confirmed(deployment)


def live_labels(deployment: Deployment) -> dict[str, str]:
    """The labels that nodes should have now: the previous ones until the revision is deployed."""
    labelled = "kubernetes" in deployment.targets or _labelling(deployment) in steps.confirmed(deployment)
    ready = labelled and is_deployed(deployment) and not deployment.blocked
    return dict(deployment.labels if ready else deployment.previous_labels)


def start_over(deployment: Deployment) -> None:
    """Start a new revision when the Git target or path changes, even if the values are the same."""
    if deployment.revision:
        deployment.previous_labels = live_labels(deployment)
        deployment.revision += 1
        deployment.by_command = by_command(deployment)
        deployment.save()


def by_command(deployment: Deployment) -> bool:
    return bool(settings.NOVA_DEPLOY_COMMAND and DeploymentSpec.of(deployment).git)


def helm_command(deployment: Deployment) -> str:
    spec, file = DeploymentSpec.of(deployment), deployment.file
    # `helm upgrade` drops values that aren't passed again, and a file with only `conf` is incomplete.
    partial = file is None or (file.facts or {}).get("only_conf")
    others = spec.values_files or (["YOUR-VALUES.yaml"] if partial else [])
    files = [word for name in (*others, spec.path) for word in ("-f", name)]
    release = [spec.release, spec.chart, "--namespace", spec.namespace]
    return shlex.join(["helm", "upgrade", "--install", *release, *files])


def download(deployment: Deployment) -> str:
    """Our keys alone, to be given to Helm after the site's own values."""
    outline = (file.facts or {}).get("outline", {}) if (file := deployment.file) else {}
    listed = value_at(outline, FILTERS_KEY)
    adds = any(name.startswith(FILTER) for name in deployment.keys)
    values = with_keys({}, {FILTERS_KEY: listed if adds else None} | deployment.keys)
    return f"# Revision {deployment.revision} of {deployment.name}, from Tenantry.\n{yamlio.dump(values)}"


def deployment_wants(deployment: Deployment) -> Iterator[Want]:
    groups = _iommu_step(deployment)
    file = _file(deployment)
    deploy = _deploy(deployment, after=file + (groups if deployment.blocked else []))
    labels = _labels(deployment, after=deploy + (groups if deployment.blocked else []))
    last = [want.ref for want in file + deploy + labels + (groups if deployment.blocked else [])]
    running = {
        "revision": deployment.revision,
        "scheduler": deployment.scheduler,
        "labels": digest_of(deployment.labels),
    }
    yield from groups + file + deploy + labels
    yield Want(deployment.home.pk, "nova-release", deployment.name, running, after=last)


def _iommu_step(deployment: Deployment) -> list[Want]:
    if not deployment.awaited:
        return []
    nodes = defaultdict(list)
    for name, addresses in deployment.awaited.items():
        nodes[", ".join(addresses)].append(name)
    devices = "; ".join(f"{addresses} on {brief(names)}" for addresses, names in sorted(nodes.items()))
    instructions = (
        f"Passthrough waits for the IOMMU groups of {devices}. Run the first command on each node, and "
        "import what it prints. If it lists no groups, turn on VT-d or AMD-Vi in the firmware, add "
        "intel_iommu=on to an Intel node's kernel arguments, and reboot."
    )
    one = min(deployment.awaited, key=hostlist.natural_key)
    commands = [iommu.LISTING, shlex.join(["tenantry", "import", "lspci", "listing.txt", "--nodes", one])]
    title = "Find the IOMMU groups of devices to pass through"
    return [steps.step(deployment, deployment.home.pk, "iommu", title, instructions, commands, confirm="")]


def _file(deployment: Deployment) -> list[Want]:
    if (git := deployment.targets.get("git")) is None:
        return []
    path, nodes = DeploymentSpec.of(deployment).path, deployment.disturbed
    return [Want(git.pk, "nova-values", path, deployment.keys, nodes=nodes, adopt=deployment.replaces)]


def _deploy(deployment: Deployment, after: list[Want]) -> list[Want]:
    spec, revision, refs = DeploymentSpec.of(deployment), deployment.revision, [want.ref for want in after]
    if not revision:
        return []
    if deployment.by_command:
        fields = {"revision": revision} | {
            name: deployment.spec[name] for name in ("path", "release", "chart", "namespace")
        }
        return [Want(deployment.home.pk, "nova-deploy", deployment.name, fields, refs, deployment.disturbed)]
    if git := deployment.targets.get("git"):
        instructions = f"Pull {GitSpec.of(git).branch} from {GitSpec.of(git).url}, and run this in it."
    else:
        instructions = (
            f"Download the values from the page of the deployment {deployment.name} as {spec.path}, "
            f"and give them to Helm after your own. Take {OVERRIDES_KEY} out of your own files."
        )
    title, commands = f"Deploy revision {revision} of Nova's values", [helm_command(deployment)]
    return [
        steps.step(
            deployment, deployment.home.pk, f"deploy-{revision}", title, instructions, commands, after=refs
        )
    ]


def _labels(deployment: Deployment, after: list[Want]) -> list[Want]:
    """Node wants don't use `after`: pools write to the same Nodes, and must not wait for a deploy."""
    key = DeploymentSpec.of(deployment).label_key
    if cluster := deployment.targets.get("kubernetes"):
        labels = live_labels(deployment)
        present = cluster.sightings.filter(missing_since=None).values_list("name", "node")
        return [
            Want(cluster.pk, "Node", name, node_fields({key: labels[name]}), nodes=[node])
            for name, node in present
            if name in labels
        ]
    nodes = defaultdict(list)
    for name, value in sorted((dict.fromkeys(deployment.previous_labels) | deployment.labels).items()):
        if value != deployment.previous_labels.get(name):
            nodes[f"{key}={value}" if value else f"{key}-"].append(name)
    commands = [
        shlex.join(["kubectl", "label", "--overwrite", "node", *names, label])
        for label, names in nodes.items()
    ]
    instructions = "These are Nova's names for the nodes. Change any that Kubernetes spells otherwise."
    title, refs = "Label the compute nodes", [want.ref for want in after]
    step = steps.step(
        deployment, deployment.home.pk, _labelling(deployment), title, instructions, commands, after=refs
    )
    return [step] if commands else []


def _labelling(deployment: Deployment) -> str:
    return f"label-{digest_of(deployment.labels)[:12]}"
