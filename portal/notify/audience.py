"""Who gets an email about an event: those who must act on it, and those who wait for the outcome."""

from collections.abc import Callable

from django.db.models import Q

from approvals.models import Request
from core.models import Event, User
from sync.models import Resource
from tenants.models import Membership

NOBODY = Q(pk__in=())


def admins(event: Event) -> Q:
    return Q(role=User.Role.ADMIN)


def requester(event: Event) -> Q:
    return Q(pk__in=Request.objects.filter(pk=event.request_id or 0).values("requester"))


def deciders(event: Event) -> Q:
    """All approvers, if the request is still pending."""
    is_pending = Request.objects.filter(pk=event.request_id or 0, state=Request.State.PENDING).exists()
    return ~Q(role="") if is_pending else NOBODY


def owners(event: Event) -> Q:
    rows = Membership.objects.filter(tenant=event.tenant_id or 0, role=Membership.Role.OWNER)
    return Q(username__in=rows.values("username"))


def discussants(event: Event) -> Q:
    """Approvers who have commented on the request, or all of them if none has."""
    spoken = Event.objects.filter(request_id=event.request_id, action=event.action).values("actor")
    involved = Q(username__in=spoken) & ~Q(role="")
    return involved if User.objects.filter(involved).exists() else deciders(event)


def doers(event: Event) -> Q:
    is_tenants = Resource.objects.filter(pk=event.detail["step"], wanted__confirm="tenant").exists()
    return owners(event) if is_tenants else admins(event)


def concerned(event: Event) -> Q:
    return Q(pk=event.detail["user"])


# By action: the end of the email's subject line, and who receives it.
MAILED: dict[str, tuple[str, list[Callable[[Event], Q]]]] = {
    "request.filed": ("needs a decision", [deciders]),
    "request.edited": ("was edited, and needs a decision", [deciders, requester]),
    "request.endorsed": ("needs a further approval", [deciders]),
    "request.commented": ("has a new comment", [requester, discussants]),
    "request.approved": ("was approved", [requester]),
    "request.rejected": ("was rejected", [requester]),
    "request.live": ("is live", [requester]),
    "step.opened": ("has a step for you", [doers]),
    "resource.failed": ("has failed", [admins, owners]),
    "pool.started": ("has started", [owners]),
    "pool.ending": ("ends soon", [owners]),
    "pool.ended": ("has ended", [owners]),
    "pool.displaced": ("has to give way", [owners]),
    "pool.node_broken": ("has a broken node", [owners]),
    "pool.overdue": ("is overdue", [owners, admins]),
    "pool.late": ("is late", [owners, admins]),
    "target.failed": ("has a problem", [admins]),
    "target.recovered": ("works again", [admins]),
    "tenant.ownerless": ("has no owner", [admins]),
    "user.lapsed": ("must sign in again", [concerned]),
}


def addresses_for(event: Event) -> set[str]:
    """The addresses to email about an event. The user who caused it is left out."""
    people = NOBODY
    for audience in MAILED[event.action][1] if event.action in MAILED else ():
        people |= audience(event)
    reachable = User.objects.filter(people, is_active=True).exclude(email="").exclude(username=event.actor)
    return set(reachable.values_list("email", flat=True))
