"""A record's page, and what people on call do from it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.contrib import messages
from django.db.models import Model, Q, QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from core import pages
from core.forms import labelled
from core.listing import Row, listings
from core.models import Event, Record, User
from core.pages import Context, Visit
from core.templatetags.ui import words
from core.text import counted
from core.views import ask, live, row_of, selected
from sync import actions, status
from sync.forms import FreezeForm, HoldForm, NameForm
from sync.models import Hold, Resource, Target
from tenants import access, records

MOST_SHOWN = 10


def visible_records(user: User) -> QuerySet[Record]:
    return access.visible(user, Record.objects.all())


def pace(now: str) -> int:
    """How often, in seconds, a page polls something that has this status."""
    return {"syncing": 1, "live": 15}.get(now, 3)


def progress(these: QuerySet[Record], user: User) -> Context:
    """How far some records are from live, why, and what people can do about it."""
    steps = (
        listings["steps"].select(user, {"state": "open"}).filter(contributions__record__in=these).distinct()
    )
    done, total = status.progress(these)
    reasons = [reason for reason in status.reasons(these) if reason["type"] != "step"]
    return {"reasons": reasons, "done": done, "total": total, "steps": step_rows(steps, user)}


def step_rows(steps: QuerySet[Resource], user: User) -> list[Row]:
    shown = steps[:MOST_SHOWN]
    confirmable = {step.pk for step in shown if actions.may_confirm(user, step)}
    return [
        row | {"may_confirm": row["id"] in confirmable} for row in listings["steps"].rows(shown, user, {})
    ]


def holds_on(subject: Q, user: User) -> list[Hold]:
    return list(Hold.objects.filter(subject, until__gt=timezone.now())) if user.is_approver else []


def record(request: Visit, pk: int) -> HttpResponse:
    user, this = request.user, visible_records(request.user).filter(pk=pk)
    found: Any = get_object_or_404(this.annotate(status=status.of_record()))
    now = progress(this, user)
    events = list(access.visible(user, Event.objects.filter(subject=str(found))).order_by("-pk")[:MOST_SHOWN])

    def page(context: Context) -> HttpResponse:
        (loaded,) = records.load([pk])
        kind = records.record_kind(loaded.kind)
        context |= pages.page_panels(request, loaded, kind.name, "record") | {
            "title": f"{words(kind.name)} {loaded.name}",
            "section_url": pages.url(kind.plural),
            "record": loaded,
            "kind": kind,
            "status": found.status,
            "progress": now,
            "events": events,
            "spec": labelled(kind.spec_for(loaded.spec)(), loaded.spec, without=("name",)),
            "uses": access.visible(user, loaded.uses.exclude(kind="tenant"))[:MOST_SHOWN],
            "used_by": access.visible(user, loaded.used_by.exclude(tenant=pk)).order_by("key")[:MOST_SHOWN],
            "holds": holds_on(Q(record=pk) | Q(record=loaded.tenant_id or 0), user),
        }
        return render(request, "sync/record.html", context)

    state = (found.status, found.updated_at, now, [event.pk for event in events])
    return live(request, state, pace(found.status), page)


@pages.view
def record_by_key(request: Visit, kind: str, key: str) -> HttpResponse:
    return redirect(get_object_or_404(visible_records(request.user), kind=kind, key=key))


def resource(request: Visit, pk: int) -> HttpResponse:
    this = listings["resources"].visible(request.user).filter(pk=pk)
    found = get_object_or_404(this.select_related("target"))
    wanted, observed = found.wanted or {}, found.observed or {}
    context = {
        "title": str(found),
        "resource": found,
        "fields": [(name, wanted.get(name), observed.get(name)) for name in sorted({*wanted, *observed})],
        "records": Record.objects.filter(contributions__resource=found),
        "rows": drift_rows(this),
    }
    return render(request, "sync/resource.html", context)


def step(request: Visit, pk: int) -> HttpResponse:
    row = row_of("steps", pk, request.user)
    steps = step_rows(listings["steps"].visible(request.user).filter(pk=pk), request.user)
    return render(request, "sync/step.html", {"title": row["title"], "step": steps[0]})


@pages.view
def confirm_steps(request: Visit) -> HttpResponseBase:
    steps = selected(request, listings["steps"].visible(request.user))

    def confirm() -> str:
        for one in steps:
            actions.confirm_step(one, actor=request.user)
        return f"Confirmed {counted(len(steps), 'step')}."

    text = "Confirm only what is done: the work that waits for it starts at once."
    titles = [one.wanted["title"] for one in steps]
    return ask(request, "Is it done?", confirm, text=text, subjects=titles, button="It is done")


@pages.view
def hold_records(request: Visit) -> HttpResponseBase:
    return hold(request, selected(request, visible_records(request.user)))


def hold(request: Visit, subjects: Sequence[Model]) -> HttpResponseBase:
    access.require_approver(request.user)

    def place(reason: str, duration: timedelta) -> str:
        for subject in subjects:
            actions.hold(subject, reason, timezone.now() + duration, actor=request.user)
        return f"Placed {counted(len(subjects), 'hold')}."

    text = "A hold stops the portal's writes at once, with no approval, until it expires or is lifted."
    return ask(
        request, "Place a hold", place, form_class=HoldForm, text=text, subjects=subjects, button="Hold"
    )


@pages.view
def lift(request: Visit) -> HttpResponseBase:
    access.require_approver(request.user)
    holds = selected(request, Hold.objects.all())

    def lift_all() -> str:
        for one in holds:
            actions.lift(one, actor=request.user)
        return f"Lifted {counted(len(holds), 'hold')}."

    text = "What has been kept back is written at once, and changes made by hand are put back."
    return ask(request, "Lift the hold", lift_all, text=text, subjects=holds, button="Lift")


@pages.view
def freeze(request: Visit) -> HttpResponseBase:
    access.require_approver(request.user)

    def stop(reason: str) -> str:
        actions.freeze(reason, actor=request.user)
        return "Writes have stopped."

    text = "This stops every write to every target at once. Requests can still be filed and decided."
    return ask(
        request, "Freeze the site", stop, form_class=FreezeForm, text=text, button="Freeze", danger=True
    )


@pages.view
def thaw(request: Visit) -> HttpResponseBase:
    access.require_approver(request.user)

    def resume() -> str:
        actions.freeze("", actor=request.user)
        return "The site is thawed."

    text = "All that was approved meanwhile is written at once, and changes made by hand are put back."
    return ask(request, "Thaw the site", resume, text=text, button="Thaw")


@require_POST
@pages.view
def retry(request: Visit, pk: int) -> HttpResponseBase:
    found = get_object_or_404(visible_records(request.user), pk=pk)
    actions.retry(found, actor=request.user)
    return redirect(found)


@pages.view
def stop_managing(request: Visit, pk: int) -> HttpResponseBase:
    found = get_object_or_404(visible_records(request.user), pk=pk)
    access.require_admin(request.user)

    def let_go(name: None) -> object:
        actions.stop_managing(found, actor=request.user)
        messages.success(request, f"The portal no longer manages the {found}.")
        return redirect(records.record_kind(found.kind).plural)

    return ask(
        request,
        f"Stop managing {found}",
        let_go,
        form_class=partial(NameForm, found.name),
        text="The portal forgets it and all that uses it. On the targets, only the mark is removed.",
        subjects=[found, *found.used_by.order_by("kind", "key")],
        button="Stop managing",
        danger=True,
    )


@pages.view
def accept_identity(request: Visit, pk: int) -> HttpResponseBase:
    access.require_admin(request.user)
    target = get_object_or_404(Target, pk=pk)

    def accept(name: None) -> Target:
        actions.accept_identity(target, actor=request.user)
        return target

    text = "Do this when the system was rebuilt or replaced. All that its records want is then written to it."
    form = partial(NameForm, target.name)
    title = f"Accept another system as {target.name}"
    return ask(request, title, accept, form_class=form, text=text, button="Accept", danger=True)


@pages.view
def remove_member(request: Visit, pk: int, username: str) -> HttpResponseBase:
    tenant = get_object_or_404(visible_records(request.user), pk=pk, kind="tenant")

    def remove() -> object:
        actions.remove_member(tenant, username, actor=request.user)
        messages.success(request, f"{username} is no longer in {tenant.name}.")
        return redirect("home" if username == request.user.username else tenant)

    text = "They lose their access at once, here and on the targets. Adding them again takes a request."
    return ask(
        request, f"Remove {username} from {tenant.name}", remove, text=text, button="Remove", danger=True
    )


def drift_rows(resources: QuerySet) -> list[Context]:
    """The last difference found on each resource, newest first."""
    drifted = resources.filter(drift__isnull=False).select_related("target").order_by("-drift__at")
    return [
        {
            "resource": resource,
            "at": datetime.fromisoformat(resource.drift["at"]),
            "diff": [
                {"field": name, "old": found, "new": ours}
                for name, (ours, found) in resource.drift["fields"].items()
            ],
        }
        for resource in drifted[:MOST_SHOWN]
    ]
