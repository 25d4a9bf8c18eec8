from django.urls import path

from approvals import history, policy, visibility
from approvals.models import Request
from approvals.views import deciding, filing, imports
from core import pages
from core.models import Record, User
from core.pages import Context, Link
from core.views import excerpt
from sync.models import Target
from sync.types import target_types
from tenants import access

urlpatterns = [
    path("new/", filing.choose, name="new"),
    path("new/<str:path>/", filing.new, name="new"),
    path("change/<slug:kind>/<path:key>/", filing.change_by_key, name="change"),
    path("records/<int:pk>/edit/", filing.change, name="change-record"),
    path("records/<int:pk>/accept-drift/", filing.accept_drift, name="accept-drift"),
    path("records/<int:pk>/adopt/", filing.adopt, name="adopt"),
    path("records/remove/", filing.remove, name="remove"),
    path("requests/<int:pk>/", deciding.detail, name="request"),
    path("requests/<int:pk>/edit/", filing.edit, name="edit-request"),
    path("requests/<int:pk>/approve/", deciding.approve, name="approve"),
    path("requests/<int:pk>/refresh/", deciding.refresh, name="refresh"),
    path("requests/<int:pk>/comment/", deciding.comment, name="comment"),
    path("requests/<int:pk>/undo/", filing.undo, name="undo"),
    path("requests/approve/", deciding.approve_many, name="approve-many"),
    path("requests/reject/", deciding.reject, name="reject"),
    path("requests/withdraw/", deciding.withdraw, name="withdraw"),
    path("queue/", deciding.queue, name="queue"),
    path("import/", imports.upload, name="import"),
    path("import/<slug:name>/", imports.upload, name="import"),
]

PENDING = Request.objects.filter(state=Request.State.PENDING)
links = [
    Link("Queue", "queue", who=pages.approvers, order=10, count=lambda user: PENDING.count()),
    Link("Import", "import", "Site", pages.admins, order=60),
    Link(
        "Tenant and pool",
        "new",
        pages.NEW_REQUEST,
        args=("tenant+pool",),
        text="A new team with its first nodes, decided together.",
    ),
]


@pages.buttons("record")
def change_or_remove(record: Record, user: User) -> dict[str, str]:
    if not filing.may_change(record, user):
        return {}
    return {
        "Change": pages.url("change-record", record.pk),
        "Remove": pages.url("remove", selected=record.pk),
    }


@pages.panel("approvals/record_requests.html", "record", order=80, side=True)
def requests_of(record: Record, user: User) -> Context | None:
    return excerpt("requests", user, 5, kind=record.kind, key=record.key)


@pages.panel("approvals/adoptable.html", "target", order=30)
def adoptable(target: Target, user: User) -> Context | None:
    found = target_types[target.type].adoptable(target) if user.is_admin else {}
    return {"target": target, "found": found} if found else None


@pages.panel("approvals/policy.html", "request", order=5, side=True)
def rule_applied(request: Request, user: User) -> Context | None:
    needed, awaited = request.plan["policy"], policy.still_awaited(request)
    return needed | {"awaited": awaited} if needed["rule"] or needed["admin_only"] else None


@pages.panel("approvals/history.html", "record", order=90)
def versions(record: Record, user: User) -> Context | None:
    found = history.versions(record, user, most=20)
    return {"versions": found, "may_undo": access.may_act(user, record.tenant_id)} if found else None


@pages.buttons("request")
def undo(request: Request, user: User) -> dict[str, str]:
    may_undo = request.state == Request.State.APPROVED and visibility.is_party(request, user)
    return (
        {"Undo": pages.url("undo", request.pk)} if may_undo and visibility.sees_whole(request, user) else {}
    )
