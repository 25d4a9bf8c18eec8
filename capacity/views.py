from collections.abc import Callable
from functools import partial
from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from approvals.models import Request
from capacity import forms, leases, maintenance, stuck, transfers, usage
from capacity.pictures import fleet, hours, timeline
from core import pages
from core.errors import Invalid
from core.listing import listings
from core.pages import Visit
from core.views import ask, selected
from nodes.platforms import platforms
from sync.models import Target
from tenants import access


@require_POST
@pages.view
def renew(request: Visit, pk: int) -> HttpResponseBase:
    pool = get_object_or_404(transfers.pools_for(request.user), pk=pk)
    return redirect(leases.renew(pool, actor=request.user))


@require_POST
@pages.view
def replace(request: Visit, pk: int) -> HttpResponseBase:
    pool = get_object_or_404(transfers.pools_for(request.user), pk=pk)
    return redirect(maintenance.replace(pool, request.POST.getlist("node"), actor=request.user))


@pages.view
def move(request: Visit) -> HttpResponseBase:
    def file(count: int | None, **given: Any) -> Request:
        return transfers.move(count=count or 0, **given, actor=request.user)

    return ask(
        request,
        "Move nodes",
        file,
        form_class=partial(forms.MoveForm, user=request.user, initial=request.GET.dict()),
        text="One request takes nodes from one pool and gives them to another, on any platform.",
        button="Send request",
    )


def _on_moves(
    request: Visit, title: str, act: Callable[..., Any], done: str, **page: Any
) -> HttpResponseBase:
    access.require_approver(request.user)
    moves = selected(request, listings["moves"].visible(request.user).select_related("node"))

    def run(**given: object) -> object:
        return act([one.pk for one in moves], **given, actor=request.user) or done

    return ask(request, title, run, subjects=[one.node for one in moves], button=title, **page)


@pages.view
def confirm(request: Visit) -> HttpResponseBase:
    text = "Say that these nodes are installed. They are handed over once the new target shows them ready."
    return _on_moves(request, "Confirm", stuck.confirm, "Confirmed.", text=text)


@pages.view
def retry(request: Visit) -> HttpResponseBase:
    text = "Failed writes are sent again, and nodes that have left are announced again for re-provisioning."
    return _on_moves(request, "Retry", stuck.retry, "Trying again.", text=text)


@pages.view
def turn_back(request: Visit) -> HttpResponseBase:
    text = "This files a request that gives the nodes back to the pools that they came from."
    return _on_moves(request, "Turn back", stuck.turn_back, "", text=text)


@pages.view
def force(request: Visit) -> HttpResponseBase:
    access.require_admin(request.user)
    text = (
        "A node that has not left goes on to be re-provisioned, with whatever still runs on it. "
        "One that has left is handed over without being seen ready."
    )
    page = {"text": text, "form_class": forms.ForceForm, "danger": True}
    return _on_moves(request, "Force", stuck.force, "Forced.", **page)


@pages.view
def swap(request: Visit, pk: int) -> HttpResponseBase:
    access.require_approver(request.user)
    asked, pool = get_object_or_404(Request, pk=pk), request.GET.get("pool", "")

    def act(**names: str) -> Request:
        transfers.swap(asked, pool, **names, actor=request.user)
        return asked

    position = transfers.swappable(asked).get(pool)
    form = partial(
        forms.SwapForm, initial={} if position is None else asked.plan["changes"][position]["after"]
    )
    text = " ".join(note["text"] for note in asked.plan["notes"] if note["text"].startswith(f"{pool} gets"))
    return ask(request, f"Swap nodes for {pool}", act, form_class=form, text=text, button="Plan again")


@pages.view
def fleet_map(request: Visit) -> HttpResponseBase:
    access.require_approver(request.user)
    view, rack, only = request.GET.get("by"), request.GET.get("rack"), request.GET.get("only", "")
    if "\0" in (rack or ""):
        raise Invalid("Null characters are not allowed.")
    view = view if view in fleet.VIEWS else fleet.VIEWS[0]
    context = {"title": "Fleet map", "views": fleet.VIEWS, "view": view, "rack": rack, "only": only}
    return render(request, "capacity/map.html", context | fleet.draw(view, rack, only))


def bookings(request: Visit) -> HttpResponseBase:
    targets = sorted(
        Target.objects.filter(type__in=platforms(), removed=False).values_list("name", flat=True)
    )
    weeks = next((weeks for weeks in timeline.WEEKS if str(weeks) == request.GET.get("weeks")), 13)
    target = next((name for name in targets if name == request.GET.get("target")), "")
    context = {
        "title": "Timeline",
        "choices": timeline.WEEKS,
        "weeks": weeks,
        "targets": targets,
        "target": target,
    }
    return render(request, "capacity/timeline.html", context | timeline.draw(request.user, weeks, target))


@pages.view
def usage_chart(request: Visit) -> HttpResponseBase:
    asked = usage.Question().run_validation(request.GET)
    rows = usage.rows(asked, request.user)
    if asked["format"] == "csv":
        return usage.as_csv(rows)
    context = {"title": "Usage", "choices": (3, 12, 36), **asked}
    return render(request, "capacity/usage.html", context | hours.draw(rows))
