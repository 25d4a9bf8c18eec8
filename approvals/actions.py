"""Everything that happens to a request. Pages, the admin console, the API and commands all come here."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import cast

from django.db import transaction
from django.utils import timezone

from approvals import plans, policy, visibility
from approvals.models import Approval, Request, Revision
from approvals.shapes import Plan, StoredPlan
from core import audit, bulk
from core.errors import Conflict, Forbidden, Invalid, explain
from core.models import Event, Record, Site, User
from core.specs import Values, as_json, digest_of
from sync.follow_ups import follow_up
from tenants import access

logger = logging.getLogger(__name__)
State = Request.State


def preview(specs: list[Values], *, actor: User) -> Plan:
    """The plan that filing these specs would produce. Nothing is stored."""
    with Site.lock():
        outcome = plans.rehearse(as_json(specs), actor)
    tenants = None if actor.is_approver else {change.tenant_name for change in outcome.draft.changes}
    return visibility.part_of(outcome.plan, tenants)


def file(
    specs: list[Values],
    reason: str = "",
    *,
    actor: User,
    approve_now: bool = False,
    confirm: str = "",
    idempotency_key: str = "",
) -> Request:
    """File a request. An admin may approve their own at once; if that fails, nothing is stored."""
    if approve_now:
        access.require_admin(actor)
    specs = as_json(specs)
    # Edits and upgrades change the stored specs, so recognise a retry by a digest of the original ones.
    sent = digest_of(specs) if idempotency_key else ""
    with Site.lock():
        if idempotency_key and (earlier := actor.requests.filter(idempotency_key=idempotency_key).first()):
            if earlier.sent_digest != sent:
                raise Conflict(f"This idempotency key was used for {earlier}, which asks for something else.")
            return earlier
        unplanned = cast(StoredPlan, {})
        request = Request.objects.create(
            requester=actor,
            reason=reason,
            specs=specs,
            plan=unplanned,
            idempotency_key=idempotency_key,
            sent_digest=sent,
        )
        filed = _log("filed", request, reason, actor)
        _plan(request, actor, approver=actor if approve_now else None, confirm=confirm)
        _share(filed, request)
    return request


def edit(request: Request, specs: list[Values], reason: str, *, actor: User) -> None:
    """Replace what a pending request asks for. That voids the approvals that it has so far."""
    if actor.pk != request.requester_id and not actor.is_approver:
        raise Forbidden("Only the requester or an approver may edit a request.")
    with _pending(request):
        request.specs, request.reason = as_json(specs), reason
        if actor.only_tenant_id or (request.requester.is_admin and not actor.is_admin):
            plans.rehearse(request.specs, actor)  # nobody gains the requester's rights by editing
        editors = {*request.plan["editors"], actor.username} - {request.requester.username}
        request.plan |= {"editors": sorted(editors), "changed_since": []}
        request.approvals.all().delete()
        request.revisions.all().delete()
        edited = _log("edited", request, reason, actor)
        _plan(request, request.requester)
        _share(edited, request)


def refresh(request: Request, *, actor: User) -> None:
    """Plan a pending request again, against the records as they are now."""
    _require_party(request, actor)
    with _pending(request):
        _replan(request)


def refresh_all(*, planned_before: datetime) -> None:
    """Plan pending requests again after an upgrade, which may have changed their specs or what they do."""
    outdated = Request.objects.filter(state=State.PENDING, planned_at__lt=planned_before)
    for pk in list(outdated.order_by("pk").values_list("pk", flat=True)):
        try:
            with Site.lock():
                if request := outdated.filter(pk=pk).first():
                    _refresh_after_upgrade(request)
        except Exception:  # one request must not keep the portal from starting
            logger.exception("Request %s could not be planned again", pk)


def _refresh_after_upgrade(request: Request) -> None:
    earlier = request.plan
    _replan(request)
    if request.plan["digest"] != earlier["digest"]:
        message = "After an upgrade its plan is different."
        if request.approvals.filter(digest=earlier["digest"]).exists():
            message += " Those who had approved it must do so again."
        _log("replanned", request, message, None)


def approve(request: Request, digest: str, *, actor: User, confirm: str = "") -> None:
    """Raises `Conflict`, having stored the new plan, when the plan is no longer the one with this digest."""
    with _pending(request):
        if objection := policy.objection(request, actor):
            raise Forbidden(objection)
        try:
            with transaction.atomic():
                _plan(request, request.requester, approver=actor, digest=digest, confirm=confirm)
        except _Stale:
            request.refresh_from_db()
            _replan(request)
        else:
            return
    raise Conflict(request.plan.get("problem") or "The plan has changed since it was shown. Read it again.")


def reject(request: Request, reason: str, *, actor: User) -> None:
    access.require_approver(actor)
    with _pending(request):
        _close(request, State.REJECTED, reason, actor)


def withdraw(request: Request, *, actor: User) -> None:
    if actor.pk != request.requester_id:
        raise Forbidden("Only the requester may withdraw a request.")
    with _pending(request):
        _close(request, State.WITHDRAWN, "", actor)


def comment(request: Request, text: str, *, actor: User) -> None:
    _require_party(request, actor)
    _log("commented", request, text, actor)


class _Stale(Exception):
    """What the approver saw is not what would happen now."""


@contextmanager
def _pending(request: Request) -> Iterator[None]:
    with Site.lock():
        request.refresh_from_db()
        if request.state != State.PENDING:
            raise Conflict(f"This request is already {request.state}.")
        yield


def _require_party(request: Request, user: User) -> None:
    if not visibility.is_party(request, user):
        raise Forbidden("Viewers can only read a request.")


def _plan(
    request: Request,
    requester: User,
    *,
    approver: User | None = None,
    digest: str | None = None,
    confirm: str = "",
) -> None:
    """Plan the request by applying it, then roll back unless it has all the approvals it needs."""
    with transaction.atomic():
        try:
            outcome = plans.make(request.specs, requester)
        except Invalid as error:
            if digest is None:
                raise
            raise _Stale from error
        if digest not in (None, outcome.plan["digest"]):
            raise _Stale
        _adopt(request, outcome)
        approvers = _approvers(request, approver, confirm)
        if granted := policy.satisfied(request, approvers):
            outcome.rendered.save(request.pk)
        else:
            transaction.set_rollback(True)
    _store(request, outcome)
    if approver:
        Approval.objects.update_or_create(
            request=request, approver=approver, defaults={"digest": request.plan["digest"]}
        )
    if granted:
        changed = {c.record.pk for c in outcome.draft.changes if isinstance(c.record, Record)}
        request.records.set(changed | {shift.record.pk for shift in outcome.rendered.share_changes})
        _close(
            request,
            State.APPROVED,
            "" if approver else f"By the rule {request.plan['policy']['rule']}.",
            approver,
        )
        follow_up()
    elif approver:
        _log("endorsed", request, "More approvals are needed.", approver)


def _approvers(request: Request, approver: User | None, confirm: str) -> list[User]:
    """The users who approved this exact plan and are still allowed to."""
    earlier = request.approvals.filter(digest=request.plan["digest"]).select_related("approver")
    approvers = {one.approver for one in earlier if not policy.objection(request, one.approver)}
    if approver:
        if objection := policy.objection(request, approver):
            raise Forbidden(objection)
        if (name := request.plan["confirm"]) and confirm.strip() != name:
            dangers = " ".join(
                note["staff_text"] for note in request.plan["notes"] if note["level"] == "danger"
            )
            raise Invalid({"confirm": [f"Confirm with the name {name}. {dangers}"]})
        approvers.add(approver)
    return list(approvers)


def _replan(request: Request) -> None:
    try:
        with transaction.atomic():
            outcome = plans.make(request.specs, request.requester)
            _adopt(request, outcome)
            transaction.set_rollback(True)
    except Invalid as error:
        request.plan = request.plan | {"problem": f"This is no longer possible. {explain(error)}"}
        request.planned_at = timezone.now()
        request.save()
    else:
        _store(request, outcome)


def _adopt(request: Request, outcome: plans.Outcome) -> None:
    """Set the request's new plan, noting which of its records have changed since the last one."""
    earlier = {
        (kind, key): before for kind, key, before in request.revisions.values_list("kind", "key", "before")
    }
    moved = {
        f"{c.kind} {c.key}"
        for c in outcome.draft.changes
        if earlier.get((c.kind, c.key), c.before) != c.before
    }
    request.plan = outcome.plan | {
        "editors": request.plan.get("editors", []),
        "changed_since": sorted(moved.union(request.plan.get("changed_since", ()))),
    }
    request.summary = plans.summary(outcome.draft.changes)
    request.warnings = sum(note["level"] != "info" for note in outcome.plan["notes"])
    request.planned_at = timezone.now()


def _store(request: Request, outcome: plans.Outcome) -> None:
    request.save()
    changes = outcome.draft.changes
    # A tenant that the request creates was rolled back, unless the request has just been approved.
    founded = {change.tenant_name for change in changes} - {""}
    tenants = dict(Record.objects.filter(kind="tenant", key__in=founded).values_list("key", "pk"))
    request.revisions.all().delete()
    bulk.insert(
        [
            Revision(
                request_id=request.pk,
                kind=c.kind,
                key=c.key,
                tenant_id=tenants.get(c.tenant_name),
                before=c.before,
                after=c.after,
            )
            for c in changes
        ]
    )


def _close(request: Request, state: Request.State, message: str, actor: User | None) -> None:
    request.state, request.decided_at = state, timezone.now()
    Request.objects.filter(pk=request.pk, state=State.PENDING).update(
        state=state, decided_at=request.decided_at
    )
    _log(state, request, message, actor)


def _log(what: str, request: Request, message: str, actor: User | None) -> Event:
    tenant_id = request.only_tenant_id()
    return audit.log(
        f"request.{what}", request, message, actor=actor, tenant_id=tenant_id, request_id=request.pk
    )


def _share(event: Event, request: Request) -> None:
    """Give an event its tenant, which is known only once the request is planned."""
    event.tenant_id = request.only_tenant_id()
    event.save()
