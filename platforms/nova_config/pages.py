from collections import defaultdict

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path

from core import pages
from core.listing import listings
from core.models import User
from core.pages import Context, Visit
from core.text import brief
from nodes.models import Node
from platforms.nova_config import delivery, options, report, traps
from platforms.nova_config.chart import Entry
from platforms.nova_config.models import Deployment
from platforms.nova_config.state import State
from platforms.nova_config.values_file import stated


@pages.panel("nova/deployment.html", "nova-deployment", order=10)
def overview(deployment: Deployment, user: User) -> Context:
    state = State(deployment)
    release, hosts = state.approved, state.labelled(deployment.labels)
    members: dict[Entry | None, list[str]] = defaultdict(list)
    for host in hosts:
        members[release.entry(host.labels)].append(host.name)
    base = options.each(release.options(release.default))
    entries = [
        {
            "name": str(entry),
            "nodes": brief(members[entry]),
            "options": list(base) if entry is release.default else stated(release, entry),
        }
        for entry in (release.default, *release.labels, *release.hosts)
    ]
    return report.progress(deployment) | {
        "deployment": deployment,
        "helm": delivery.helm_command(deployment),
        "entries": entries,
        "findings": [each for each in traps.findings(release, hosts) if each.level != "note"],
    }


@pages.buttons("nova-deployment")
def add_parts(deployment: Deployment, user: User) -> dict[str, str]:
    if not user.is_admin:
        return {}

    schedulers = (record.get_absolute_url() for record in deployment.parts("nova-scheduler"))
    return {
        "Add an alias": pages.url("new", "pci-alias", deployment=deployment.name),
        "Add a profile": pages.url("new", "nova-profile", deployment=deployment.name),
        "Scheduler": next(schedulers, pages.url("new", "nova-scheduler", name=deployment.name)),
    }


@pages.panel("nova/node.html", "node", order=45)
def effective_options(node: Node, user: User) -> Context | None:
    found = report.of_node(node) if user.is_approver else None
    return {**found, "node": node} if found else None


def download(request: Visit, pk: int) -> HttpResponse:
    return report.values_file(get_object_or_404(listings["nova-deployments"].visible(request.user), pk=pk))


urlpatterns = [path("records/<int:pk>/nova-values.yaml", download, name="nova-values")]
