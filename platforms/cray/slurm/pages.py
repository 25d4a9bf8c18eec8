from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import path

from approvals import actions
from approvals.models import Request
from approvals.views.filing import may_change
from core import pages, yamlio
from core.errors import Conflict, Invalid
from core.models import Record, User
from core.pages import Context, Link, Visit
from core.views import ask
from platforms.cray.slurm import profiles, wants
from platforms.cray.slurm.cluster_object import ClusterObject
from platforms.cray.slurm.commands import DAEMONS
from platforms.cray.slurm.forms import QuickForm, at_fields, specs_for, systems
from platforms.cray.slurm.models import Cluster
from platforms.cray.slurm.specs import ClusterSpec
from platforms.cray.tenants import wanted_by
from sync.views import visible_records


@pages.view
def new(request: Visit) -> HttpResponseBase:
    if not systems():
        raise Conflict("No Cray system with TAPMS and addresses for Slurm is connected yet.")

    def file(reason: str, **answers: object) -> Request:
        try:
            return actions.file(specs_for(request.user, answers), reason, actor=request.user)
        except Invalid as error:
            raise at_fields(error) from error

    text = "Asks for a tenant, its nodes and a Slurm cluster on them. Nothing changes until it is approved."
    return ask(request, "New Slurm cluster", file, button="Send request", form_class=QuickForm, text=text)


@pages.view
def upgrade(request: Visit, pk: int) -> HttpResponseBase:
    cluster = get_object_or_404(visible_records(request.user), kind="slurm-cluster", pk=pk, removed=False)
    if not (revision := newer_revision(cluster)):
        raise Conflict(f"{cluster.name} has the latest revision of its profile.")
    spec = {
        "kind": cluster.kind,
        "tenant": ClusterSpec.of(cluster).tenant,
        "name": cluster.name,
        "revision": revision,
    }
    return ask(
        request,
        f"Upgrade {cluster.name}",
        lambda: actions.file([spec], f"Upgrade to revision {revision}.", actor=request.user),
        button="Send request",
        text=f"Asks for revision {revision} of {ClusterSpec.of(cluster).profile}. "
        "The plan shows what restarts.",
    )


urlpatterns = [
    path("slurm/new/", new, name="new-slurm"),
    path("records/<int:pk>/upgrade/", upgrade, name="upgrade"),
]
links = [
    Link(
        "Tenant, pool and Slurm cluster",
        "new-slurm",
        pages.NEW_REQUEST,
        who=lambda user: bool(systems()),
        text="A name, and how many compute and login nodes.",
    )
]


def newer_revision(cluster: Record) -> int | None:
    profile = cluster.uses.filter(kind="slurm-profile").first()
    latest = profiles.latest(profile) if profile else 0
    return latest if latest > (ClusterSpec.of(cluster).revision or 0) else None


@pages.buttons("slurm-cluster")
def offer_upgrade(cluster: Cluster, user: User) -> dict[str, str]:
    offered = may_change(cluster, user) and newer_revision(cluster)
    return {"Upgrade": pages.url("upgrade", cluster.pk)} if offered else {}


@pages.panel("slurm/cluster.html", "slurm-cluster", order=20)
def daemons(cluster: Cluster, user: User) -> Context:
    seen: Context = next(
        (one.facts["daemons"] for one in wanted_by(cluster, ClusterObject.name) if one.facts), {}
    )
    states = [seen.get(daemon, "not made yet") for daemon in DAEMONS]
    tones = ["good" if state == "ready" else "warning" for state in states]
    commit = wants.commit(cluster)
    facts = {
        "Pool": cluster.pool,
        "Namespace": cluster.namespace,
        "VNIs": cluster.vnis,
        "Ansible variables": wants.variable_files(cluster) if commit else None,
        "Commit": commit,
    }
    return {
        "cluster": cluster,
        "facts": {label: value for label, value in facts.items() if value},
        "daemons": zip(DAEMONS, cluster.addresses, states, tones, strict=True),
        "newest": newer_revision(cluster),
        "settings": yamlio.dump(dict(sorted(cluster.settings.items()))),
    }
