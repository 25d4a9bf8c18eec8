"""A request's page, the queue, and the decisions made on them."""

from collections.abc import Callable
from functools import partial

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from approvals import actions, policy, visibility
from approvals.forms import RejectionForm
from approvals.models import Request
from approvals.views.filing import may_edit
from core import pages
from core.errors import Conflict, Forbidden, Invalid, explain
from core.fields import Text
from core.listing import listings
from core.pages import Context, Visit
from core.text import counted
from core.views import ask, filters, live, row_of, selected
from sync.views import pace, progress
from tenants import access

QUEUE_PAGE = 25
LONGEST_TIMELINE = 100
State = Request.State


def _found(request: Visit, pk: int) -> Request:
    return get_object_or_404(visibility.requests_for(request.user).select_related("requester"), pk=pk)


def detail(request: Visit, pk: int) -> HttpResponse:
    user = request.user
    row = row_of("requests", pk, user)
    light = Request.objects.only("requester", "state").get(pk=pk)
    events = list(visibility.timeline(light, user).reverse()[:LONGEST_TIMELINE])[::-1]
    now = progress(visibility.records_for(light, user), user) if row["status"] else {}

    def page(context: Context) -> HttpResponse:
        asked = _found(request, pk)
        is_pending = asked.state == State.PENDING
        context |= pages.page_panels(request, asked, "request") | {
            "title": row["summary"],
            "row": row,
            "asked": asked,
            "plan": visibility.plan_for(asked, user),
            "events": events,
            "progress": now,
            "records": visibility.records_for(asked, user).order_by("kind", "key")[:20],
            "approvals": asked.approvals.filter(digest=asked.plan["digest"]).select_related("approver"),
            "outdated": visibility.outdated(asked),
            "may_decide": is_pending and user.is_approver,
            "objection": policy.objection(asked, user),
            "is_party": visibility.is_party(asked, user),
            "may_edit": may_edit(asked, user),
            "may_withdraw": is_pending and asked.requester_id == user.pk,
        }
        return render(request, "approvals/request.html", context)

    # Don't auto-refresh a pending request for approvers: the plan must not change as they read it.
    seconds = (
        pace(row["status"])
        if row["status"]
        else 3
        if row["state"] == State.PENDING and not user.is_approver
        else 0
    )
    return live(request, (row, now, [event.pk for event in events]), seconds, page)


def _act(action: Callable[[Visit, Request], None]) -> Callable[..., HttpResponseBase]:
    @require_POST
    @pages.view
    def answer(request: Visit, pk: int) -> HttpResponseBase:
        asked = _found(request, pk)
        action(request, asked)
        return redirect(asked)

    return answer


@_act
def approve(request: Visit, asked: Request) -> None:
    actions.approve(
        asked, request.POST.get("digest", ""), actor=request.user, confirm=request.POST.get("confirm", "")
    )


@_act
def refresh(request: Visit, asked: Request) -> None:
    actions.refresh(asked, actor=request.user)


@_act
def comment(request: Visit, asked: Request) -> None:
    text = Text(max_length=4000).run_validation(request.POST.get("text", ""))
    actions.comment(asked, text, actor=request.user)


def _each(request: Visit, chosen: list[Request], done: str, action: Callable[[Request], None]) -> str:
    """Decide requests one by one. A refusal is reported and does not stop the others."""
    refusals = []
    for asked in chosen:
        try:
            action(asked)
        except (Conflict, Forbidden, Invalid) as error:
            refusals.append(f"Request {asked.pk}: {explain(error)}")
    if len(refusals) == len(chosen):
        raise Conflict("\n".join(refusals))
    if refusals:
        messages.error(request, "\n".join(refusals))
    return f"{done} {counted(len(chosen) - len(refusals), 'request')}."


@require_POST
@pages.view
def approve_many(request: Visit) -> HttpResponseBase:
    access.require_approver(request.user)
    chosen = selected(request, Request.objects.order_by("pk"))

    def approve_as_shown(asked: Request) -> None:
        actions.approve(asked, request.POST.get(f"digest-{asked.pk}", ""), actor=request.user)

    messages.success(request, _each(request, chosen, "You approved", approve_as_shown))
    return pages.go_back(request)


@pages.view
def reject(request: Visit) -> HttpResponseBase:
    access.require_approver(request.user)
    chosen = selected(request, Request.objects.order_by("pk"))

    def reject_all(reason: str) -> str:
        return _each(request, chosen, "Rejected", partial(actions.reject, reason=reason, actor=request.user))

    subjects = [f"{asked.pk}: {asked.summary}" for asked in chosen]
    title = f"Reject {_named(chosen)}"
    return ask(
        request, title, reject_all, form_class=RejectionForm, subjects=subjects, button="Reject", danger=True
    )


@pages.view
def withdraw(request: Visit) -> HttpResponseBase:
    chosen = selected(request, visibility.requests_for(request.user).order_by("pk"))
    act = partial(_each, request, chosen, "Withdrew", partial(actions.withdraw, actor=request.user))
    text = "A withdrawn request can't be taken up again, but you can always send a new one."
    return ask(request, f"Withdraw {_named(chosen)}", act, text=text, button="Withdraw")


def _named(chosen: list[Request]) -> str:
    return str(chosen[0]) if len(chosen) == 1 else counted(len(chosen), "request")


@pages.view
def queue(request: Visit) -> HttpResponseBase:
    user, source = request.user, listings["requests"]
    access.require_approver(user)
    params = {"ordering": "id", **request.GET.dict(), "state": State.PENDING}
    pending = source.select(user, params).select_related("requester").defer("specs")
    page = Paginator(pending, QUEUE_PAGE).get_page(params.get("page"))
    entries = [
        {"asked": asked, "plan": visibility.plan_for(asked, user), "objection": policy.objection(asked, user)}
        for asked in page
    ]
    context = {"title": "Queue", "page": page, "entries": entries, "section_url": pages.url("queue")}
    return render(
        request, "approvals/queue.html", context | filters(source, user, params, ("state", "status"))
    )
