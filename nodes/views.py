from collections import Counter

from django.db.models import Q
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from approvals import actions
from approvals.models import Request
from core import hostlist, pages
from core.errors import Invalid
from core.listing import listings
from core.pages import Visit
from core.views import ask, row_of, selected
from nodes.forms import MaintenanceForm
from nodes.models import Node, Sighting
from sync import views as on_call
from tenants import access

LONGEST_HISTORY = 20


def node(request: Visit, pk: int) -> HttpResponse:
    user, row = request.user, row_of("nodes", pk, request.user)
    found = Node.objects.get(pk=pk)
    claims = access.visible(user, found.claims.select_related("pool"), "pool__tenant")
    context = {
        "title": found.name,
        "node": found,
        "row": row,
        "sightings": found.sightings.select_related("target").order_by("target__name"),
        "claims": claims.order_by("-pk")[:LONGEST_HISTORY],
        "holds": on_call.holds_on(Q(node_id=pk), user),
    }
    return render(request, "nodes/node.html", context | pages.page_panels(request, found, "node"))


def keys_of(nodes: list[Node]) -> list[str]:
    """Each node's key in a spec: its name, or `name@target` if several nodes share the name."""
    uses = Counter(Node.objects.filter(name__in=[one.name for one in nodes]).values_list("name", flat=True))
    twins = Sighting.objects.filter(node__in=[one for one in nodes if uses[one.name] > 1])
    keys = {pk: f"{name}@{target}" for pk, name, target in twins.values_list("node", "name", "target__name")}
    return [keys.get(one.pk, one.name) for one in nodes]


def _chosen(request: Visit) -> list[Node]:
    return selected(request, listings["nodes"].visible(request.user))


@pages.view
def hold(request: Visit) -> HttpResponseBase:
    return on_call.hold(request, _chosen(request))


@pages.view
def maintain(request: Visit) -> HttpResponseBase:
    access.require_admin(request.user)
    keys = keys_of(_chosen(request))

    def file(why: str) -> Request:
        specs = [{"kind": "node", "name": key, "maintenance": why or None} for key in keys]
        return actions.file(specs, why or "Back in service.", actor=request.user)

    text = "A node that is out of service is not handed out. A pool that has it keeps it."
    title = "Take nodes out of service, or put them back"
    return ask(
        request, title, file, form_class=MaintenanceForm, text=text, subjects=keys, button="Send request"
    )


@pages.view
def pool_of(request: Visit) -> HttpResponseBase:
    """The form for a pool, with the chosen nodes filled in."""
    nodes = _chosen(request)
    sightings = Sighting.objects.filter(node__in=nodes, missing_since=None).order_by(
        "-offered", "target__name"
    )
    names: dict[str, list[str]] = {}
    for target, name in sightings.values_list("target__name", "name"):
        names.setdefault(target, []).append(name)
    for target, known in names.items():
        if len(known) == len(nodes):
            return redirect(pages.url("new", "pool", target=target, nodes=hostlist.fold(known)))
    raise Invalid("A pool is on one target, and no target has all of these nodes.")
