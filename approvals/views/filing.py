"""The pages that file or edit a request."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.http import Http404, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from approvals import actions, drift, history, importing, visibility
from approvals.forms import (
    MOST_SECTIONS,
    ReasonForm,
    RequestForm,
    has_somewhere_to_go,
    may_ask_for,
    tenants_of,
)
from approvals.models import Request
from core import pages
from core.errors import Conflict, Forbidden, Invalid
from core.kinds import Owner, kinds
from core.models import Record, User
from core.pages import Context, Visit, url
from core.specs import Values
from core.templatetags.ui import phrase, words
from core.text import counted
from core.views import ask, selected
from sync.models import Target
from sync.types import target_types
from sync.views import visible_records
from tenants import access
from tenants.models import Membership


def choose(request: Visit) -> HttpResponseBase:
    user = request.user
    groups: dict[str, dict[str, tuple[str, str]]] = {
        "For a tenant": {},
        "Starting out": {},
        "For the site": {},
    }
    for kind in sorted(kinds.values(), key=lambda kind: (kind.name != "pool", kind.order)):
        if may_ask_for(kind, user) and has_somewhere_to_go(kind):
            group = "For the site" if kind.owner is Owner.SITE else "For a tenant"
            card = url("new", kind.name), type(kind).__doc__ or ""
            groups["Starting out" if kind.name == "tenant" else group][words(kind.name)] = card
    for link in pages.ui.links:
        if link.section == pages.NEW_REQUEST and link.who(user):
            groups["Starting out"][link.title] = link.url, link.text
    context = {"title": "New request", "groups": groups, "alone": not (user.is_approver or tenants_of(user))}
    return render(request, "approvals/choose.html", context)


def _listed(names: list[str]) -> str:
    *most, last = map(phrase, names)
    return f"{', '.join(most)} and {last}" if most else last


@pages.view
def new(request: Visit, path: str, frame: Context | None = None) -> HttpResponseBase:
    """`path` is a kind, or several joined by `+`. Query parameters prefill the fields."""
    names = path.split("+")
    if not kinds.keys() >= set(names) or len(names) > MOST_SECTIONS:
        raise Http404
    if any(kinds[name].owner is Owner.SITE for name in names):
        access.require_admin(request.user)
    filled = {key: value for key, value in request.GET.items() if key not in ("remove", "replace")}
    form = partial(RequestForm, [filled | {"kind": name} for name in names], {})
    return _form_page(request, f"New {_listed(names)}", form, actions.file, frame)


@pages.view
def change(request: Visit, pk: int, frame: Context | None = None) -> HttpResponseBase:
    record = get_object_or_404(visible_records(request.user), pk=pk, removed=False)
    if not may_change(record, request.user):
        raise Forbidden(f"You may read the {record}, but not ask to change it.")
    return _change(request, record.kind, record.key, record.spec, frame)


@pages.view
def change_by_key(request: Visit, kind: str, key: str, frame: Context | None = None) -> HttpResponseBase:
    """For the kinds that keep no `Record`, such as nodes."""
    access.require_admin(request.user)
    if kind not in kinds or (spec := kinds[kind].current([key]).get(key)) is None:
        raise Http404
    return _change(request, kind, key, spec, frame)


def _change(request: Visit, kind: str, key: str, spec: Values, frame: Context | None) -> HttpResponseBase:
    form = partial(RequestForm, [kinds[kind].identity(spec)], {(kind, key): spec})
    return _form_page(request, f"Change {phrase(kind)} {key}", form, actions.file, frame)


@pages.view
def edit(request: Visit, pk: int) -> HttpResponseBase:
    asked = get_object_or_404(visibility.requests_for(request.user), pk=pk)
    if not may_edit(asked, request.user):
        raise Forbidden(
            f"Only a pending request of up to {MOST_SECTIONS} specs can be edited, by its requester."
        )

    def save(specs: list[Values], reason: str, *, actor: User) -> Request:
        actions.edit(asked, specs, reason, actor=actor)
        return asked

    records = {(change["kind"], change["key"]): change["before"] for change in asked.plan["changes"]}
    form = partial(RequestForm, asked.specs, records, reason=asked.reason)
    return _form_page(request, f"Edit {asked}", form, save, {"editing": asked})


def _form_page(
    request: Visit,
    title: str,
    make_form: Callable[..., RequestForm],
    save: Callable[..., Request],
    frame: Context | None,
) -> HttpResponseBase:
    form = make_form(request.user, request.POST if request.method == "POST" else None)
    context: Context = {"title": title, "form": form, "adding": request.POST.get("reload"), **(frame or {})}
    if request.method == "POST" and "reload" not in request.POST:
        try:
            if form.is_sound():
                if "preview" not in request.POST:
                    return redirect(save(form.specs, form.reason.cleaned_data["reason"], actor=request.user))
                context["plan"] = actions.preview(form.specs, actor=request.user)
        except Invalid as error:
            form.add_errors(error)
        context["refused"] = "plan" not in context
    values = {key: value for section in form.sections for key, value in section.values.items()}
    context |= pages.page_panels(
        request, values, *dict.fromkeys(f"{one.kind.name} form" for one in form.sections)
    )
    return render(request, context.get("template", "approvals/form.html"), context)


@pages.view
def remove(request: Visit) -> HttpResponseBase:
    records = selected(request, visible_records(request.user).filter(removed=False))
    specs = [kinds[record.kind].identity(record.spec) | {"remove": True} for record in records]
    return ask(
        request,
        f"Ask to remove {records[0] if len(records) == 1 else counted(len(records), 'record')}",
        partial(actions.file, specs, actor=request.user),
        form_class=ReasonForm,
        text="Nothing is removed until the request is approved. Its plan will say what that would disturb.",
        subjects=records,
        button="Send request",
    )


@pages.view
def accept_drift(request: Visit, pk: int) -> HttpResponseBase:
    record = get_object_or_404(visible_records(request.user), pk=pk)
    text = "This files a request that changes the record to match what was found on the target."
    act = partial(drift.accept, record, actor=request.user)
    return ask(request, f"Accept the change to {record}", act, text=text, button="Send request")


@pages.view
def undo(request: Visit, pk: int) -> HttpResponseBase:
    asked = get_object_or_404(visibility.requests_for(request.user), pk=pk)
    _, losses = history.inverse(asked, request.user)
    text = " ".join(["This files the opposite request, which is approved like any other.", *losses[:20]])
    act = partial(history.undo, asked, actor=request.user)
    return ask(request, f"Undo {asked}", act, text=text, subjects=[asked.summary], button="Send request")


@require_POST
@pages.view
def adopt(request: Visit, pk: int) -> HttpResponseBase:
    access.require_admin(request.user)
    target = get_object_or_404(Target, pk=pk)
    found, chosen = target_types[target.type].adoptable(target), request.POST.getlist("found")
    if not chosen or not found.keys() >= set(chosen):
        raise Conflict("Tick at least one of the things that are listed now.")
    specs: dict[Any, Values] = {}  # two chosen items may include the same tenant's spec
    for spec in (spec for title in chosen for spec in found[title]):
        specs.setdefault((spec["kind"], kinds[spec["kind"]].key(spec)), spec)
    try:
        return redirect(
            actions.file(list(specs.values()), f"Adopt what is on {target.name}.", actor=request.user)
        )
    except Invalid as error:
        raise importing.located(error, [" ".join(identity) for identity in specs]) from error


def may_change(record: Record, user: User) -> bool:
    roles = (Membership.Role.OWNER,) if record.kind == "tenant" else access.ASKERS
    return not record.removed and access.may_act(user, record.tenant_id, roles)


def may_edit(asked: Request, user: User) -> bool:
    is_party = user.pk == asked.requester_id or user.is_approver
    return is_party and asked.state == Request.State.PENDING and len(asked.specs) <= MOST_SECTIONS
