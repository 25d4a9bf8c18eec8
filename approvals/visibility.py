"""Which requests a person sees, and which part of each."""

from typing import cast

from django.db.models import Q, QuerySet

from approvals.models import Request, Revision
from approvals.shapes import Note, Plan, StoredPlan
from core.models import Event, Record, User
from tenants import access


def requests_for(user: User, requests: QuerySet[Request] | None = None) -> QuerySet[Request]:
    requests = (Request.objects if requests is None else requests).all()
    if user.is_approver:
        return requests
    theirs = Q(pk__in=access.visible(user, Revision.objects.all()).values("request"))
    return requests.filter(theirs if user.only_tenant_id else theirs | Q(requester=user))


def is_party(request: Request, user: User) -> bool:
    """Whether a person who sees a request may also comment on it and plan it again. Viewers may not."""
    if user.is_approver or user.pk == request.requester_id:
        return True
    speaks_for = access.memberships(user).filter(role__in=access.ASKERS).values("tenant")
    return request.revisions.filter(tenant__in=speaks_for).exists()


def records_for(request: Request, user: User) -> QuerySet[Record]:
    return access.visible(user, request.records.all())


def sees_whole(request: Request, user: User) -> bool:
    """Whether the user may read the request's free text, which can mention any of its tenants."""
    if user.is_approver or (user.pk == request.requester_id and not user.only_tenant_id):
        return True
    return not request.revisions.exclude(pk__in=access.visible(user, request.revisions.all())).exists()


def plan_for(request: Request, user: User) -> Plan:
    if user.is_approver:
        return part_of(request.plan, None)
    if sees_whole(request, user):
        return part_of(request.plan, {change["tenant"] for change in request.plan["changes"]})
    tenants = set(access.visible(user, request.revisions.all()).values_list("tenant__name", flat=True))
    plan = part_of(request.plan, tenants) | {"confirm": "", "changed_since": [], "more_changes": 0}
    if "problem" in plan:
        plan["problem"] = "This is no longer possible."
    return plan


def part_of(plan: StoredPlan, tenants: set[str] | None) -> Plan:
    """The part of a plan that concerns these tenants; with None, the approver's view."""

    def is_shown(tenant: str) -> bool:
        return tenants is None or (tenant != "" and tenant in tenants)

    notes = (
        Note(level=note["level"], text=note["staff_text"] if tenants is None else note["text"])
        for note in plan["notes"]
        if is_shown(note["tenant"])
    )
    return cast(Plan, plan) | {
        "changes": [change for change in plan["changes"] if is_shown(change["tenant"])],
        "effects": [effect for effect in plan["effects"] if is_shown(effect["tenant"])],
        "notes": [note for note in notes if note["text"]],
    }


def timeline(request: Request, user: User) -> QuerySet[Event]:
    events = Event.objects.filter(request_id=request.pk).order_by("pk")
    if sees_whole(request, user):
        edit = events.filter(action="request.edited").last()
        if edit and not user.is_approver and user.pk != request.requester_id:  # its tenants may have changed
            events = events.filter(Q(pk__gte=edit.pk) | Q(pk__in=access.visible(user, events)))
        return events.filter(Q(action__startswith="request.") | Q(pk__in=access.visible(user, events)))
    return access.visible(user, events)


def outdated(request: Request) -> bool:
    """Whether a record that a pending request changes has been changed since it was planned."""
    if request.state != Request.State.PENDING:
        return False
    later = Revision.objects.filter(
        request__state=Request.State.APPROVED, request__decided_at__gt=request.planned_at
    )
    same = later.filter(key__in=request.revisions.values("key"), kind__in=request.revisions.values("kind"))
    return same.exists()
