"""Data on a deployment or a node, for pages and the API."""

from typing import TypedDict

from django.http import HttpResponse

from core.specs import Values
from nodes.models import Node
from platforms.nova_config import delivery, options
from platforms.nova_config.chart import Option
from platforms.nova_config.compose import Layer
from platforms.nova_config.models import Deployment
from platforms.nova_config.specs import DeploymentSpec
from platforms.nova_config.state import Offers, State
from sync.models import Status


def progress(deployment: Deployment) -> Values:
    """`commit` is set once Git is seen to hold this revision."""
    file = deployment.file
    commit = (file.facts or {}).get("commit") if file and file.status == Status.LIVE else None
    if not deployment.revision:
        stage = "empty"
    elif delivery.is_deployed(deployment):
        stage = "deployed"
    else:
        stage = "committed" if commit else "approved"
    return {
        "stage": stage,
        "revision": deployment.revision,
        "commit": commit if deployment.revision else None,
    }


def values_file(deployment: Deployment) -> HttpResponse:
    disposition = f'attachment; filename="{deployment.name}-values.yaml"'
    text = delivery.download(deployment)
    return HttpResponse(text, "application/yaml; charset=utf-8", headers={"Content-Disposition": disposition})


class SetOption(TypedDict):
    section: str
    name: str
    lines: list[str]
    source: str


class NodeSettings(TypedDict):
    deployment: str
    deployment_id: int
    stage: str
    override: str | None
    aliases: dict[str, int]
    options: list[SetOption]


def of_node(node: Node) -> NodeSettings | None:
    """Its approved options, or None if no deployment runs a compute pod on it."""
    for deployment in Deployment.objects.filter(
        removed=False, uses__as_target__sightings__node=node
    ).distinct():
        state = State(deployment, only=[node.pk])
        release = state.approved
        for host in state.labelled(deployment.labels):
            if entry := release.entry(host.labels):
                layers = state.blueprint(release.options(release.default)).layers(host)
                explained = release.explained(entry)
                return {
                    "deployment": deployment.name,
                    "deployment_id": deployment.pk,
                    "stage": progress(deployment)["stage"],
                    "override": None if entry is release.default else str(entry),
                    "aliases": Offers(release, [host]).served().get(host.name, {}),
                    "options": [
                        SetOption(
                            section=each.section,
                            name=each.name,
                            lines=each.lines,
                            source=_source(each, layers, deployment),
                        )
                        for each in explained
                    ],
                }
    return None


def _source(option: Option, layers: list[Layer], deployment: Deployment) -> str:
    if option.source != "base":
        setters = [layer.source for layer in layers if option.name in layer.options.get(option.section, ())]
        return " and ".join(setters if option.name == "device_spec" else setters[-1:]) or option.source
    if f"conf.nova.{option.section}.{option.name}" not in deployment.keys:
        return f"the base of {DeploymentSpec.of(deployment).path}"
    if option.section in options.SCHEDULER_SECTIONS:
        return "the scheduler's settings"
    return "the aliases" if option.name == "alias" else "the deployment's base options"
