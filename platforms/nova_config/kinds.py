from collections.abc import Iterator

from core import hostlist
from core.bulk import among
from core.changes import Change, Draft
from core.errors import Invalid
from core.models import Record
from core.specs import Values
from core.text import brief
from core.wants import Want
from nodes.models import Node
from nodes.pci.models import Device
from platforms.nova_config import delivery, planning, specs
from platforms.nova_config.models import Deployment
from platforms.nova_config.state import State
from sync.hooks import EngineHooks
from tenants.records import RecordKind


class NovaKind(RecordKind[Record]):
    order = 30

    def render(self, record: Record) -> Iterator[Want]:
        deployment = Deployment.objects.get(used_by=record)
        yield Want(deployment.home.pk, "nova-release", deployment.name)


class DeploymentKind(RecordKind[Deployment]):
    """One OpenStack-Helm release of Nova: where its values go, and its base options."""

    name, plural = "nova-deployment", "nova-deployments"
    model, spec = Deployment, specs.DeploymentSpec
    order = 25
    listed_fields = ("target", "kubernetes", "git", "path")

    def key(self, given: Values) -> str:
        return super().key(given) or specs.DEFAULT_DEPLOYMENT

    def saved(self, change: Change[Deployment], draft: Draft) -> None:
        spec = change.after or {}
        for other in self.records().exclude(pk=change.record.pk):
            for fields in (["target"], ["git", "path"], ["kubernetes", "label_key"]):
                if fields[0] in spec and all(spec[name] == other.spec.get(name) for name in fields):
                    raise Invalid({fields[-1]: [f"The deployment {other.name} has this already."]})
        if change.before and change.record.labels and change.alters("label_key"):
            raise Invalid({"label_key": ["Nodes have this label, and would lose their settings with it."]})
        if change.before and any(map(change.alters, ("git", "path"))):
            delivery.start_over(change.record)

    def removing(self, change: Change[Deployment], draft: Draft) -> None:
        if change.record.revision:
            draft.danger(
                change,
                "Our label comes off the nodes at once, so their compute pods restart without their "
                "profiles and devices. Our keys go back to what they were; deploying that is left to you. "
                "To leave all as it is, stop managing the deployment instead.",
            )

    def render(self, deployment: Deployment) -> Iterator[Want]:
        return delivery.deployment_wants(deployment)


class PartKind(NovaKind):
    """A part of a deployment. The key includes the deployment, so names need only be unique within it."""

    key_fields = ("deployment", "name")

    def key(self, given: Values) -> str:
        return f"{given.get('deployment') or specs.DEFAULT_DEPLOYMENT}/{super().key(given)}"


class AliasKind(PartKind):
    """A name by which flavors ask for one or more models of PCI device."""

    name, plural = "pci-alias", "pci-aliases"
    spec = specs.AliasSpec
    listed_fields = ("devices", "device_type", "deployment")


class ProfileKind(PartKind):
    """Nova's settings for one sort of compute node: CPU sets, devices and any other option."""

    name, plural = "nova-profile", "nova-profiles"
    spec = specs.ProfileSpec
    listed_fields = ("nodes", "cpu_shared_set", "cpu_dedicated_set", "deployment")


class HostKind(PartKind):
    """An exception to Nova's settings on a single node. Adding one recreates most compute pods."""

    name, plural = "nova-host", "nova-hosts"
    spec = specs.HostSpec
    listed_fields = ("cpu_shared_set", "cpu_dedicated_set", "deployment")


class SchedulerKind(NovaKind):
    """The scheduler filters and tenant isolation that pools rely on, for a whole cloud."""

    name, plural = "nova-scheduler", "nova-schedulers"
    spec = specs.SchedulerSpec
    listed_fields = ("isolate_tenants", "filters")

    def key(self, given: Values) -> str:
        return super().key(given) or specs.DEFAULT_DEPLOYMENT


class Rebuilds(EngineHooks):
    def review(self, kind: str, changes: list[Change], draft: Draft) -> None:
        """Several kinds affect a deployment. Build it once, when the first of them is reviewed."""
        relevant = [change for change in draft.changes if _affects_nova(change)]
        if relevant and relevant[0].kind == kind:
            _rebuild(relevant, draft)


def _rebuild(relevant: list[Change], draft: Draft) -> None:
    described = {node.pk for change in relevant for node in _nodes(change)}
    outside = set(described)
    for deployment in Deployment.objects.filter(removed=False):
        source = deployment.node_source
        nodes = set(source.sightings.values_list("node", flat=True)) if source else set()
        outside -= nodes
        own = [c for c in relevant if c.kind in delivery.KINDS and c.key.partition("/")[0] == deployment.name]
        _refuse_unknown_nodes(deployment, own)
        hardware = (c for c in relevant if any(node.pk in nodes for node in _nodes(c)))
        if cause := own[-1] if own else next(hardware, None):
            planning.rebuild(deployment, cause, draft, described)
    marked = Device.objects.filter(passthrough=True).values_list("node__name", flat=True)
    if names := set(among(marked, "node", outside)):
        draft.warn(
            relevant[0], f"Nothing is passed through on {brief(names)} until a nova-deployment runs there."
        )


def _affects_nova(change: Change) -> bool:
    return change.kind in (*delivery.KINDS, "pci-device") or (
        change.kind == "node" and change.alters("names")
    )


def _nodes(change: Change) -> list[Node]:
    return change.record if change.kind == "pci-device" else [change.record] if change.kind == "node" else []


def _refuse_unknown_nodes(deployment: Deployment, changes: list[Change]) -> None:
    state = State(deployment)
    for change in changes:
        spec = change.after or {}
        field = "name" if change.kind == "nova-host" and not spec.get("verbatim") else "nodes"
        if unknown := [name for name in hostlist.expand(spec.get(field, "")) if name not in state.named]:
            where, label = (deployment.node_source or deployment).name, "=".join(state.approved.compute_label)
            with change.blamed():
                raise Invalid({field: [f"{where} has no compute node {brief(unknown)} (with {label})."]})
