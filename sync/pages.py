from pathlib import Path

from django.conf import settings
from django.urls import path

from core import pages
from core.kinds import Owner
from core.listing import listings
from core.models import Record, User
from core.pages import Context, Link
from core.specs import Values
from sync import views
from sync.models import Resource, Target
from tenants.records import record_kinds

urlpatterns = [
    path("records/<int:pk>/", views.record, name="record"),
    path("records/<int:pk>/retry/", views.retry, name="retry"),
    path("records/<int:pk>/stop-managing/", views.stop_managing, name="stop-managing"),
    path("records/<int:pk>/accept-identity/", views.accept_identity, name="accept-identity"),
    path("records/<int:pk>/members/<str:username>/remove/", views.remove_member, name="remove-member"),
    path("records/hold/", views.hold_records, name="hold-records"),
    path("named/<slug:kind>/<path:key>/", views.record_by_key, name="named"),
    path("steps/<int:pk>/", views.step, name="step"),
    path("steps/confirm/", views.confirm_steps, name="confirm-steps"),
    path("resources/<int:pk>/", views.resource, name="resource"),
    path("holds/lift/", views.lift, name="lift"),
    path("freeze/", views.freeze, name="freeze"),
    path("thaw/", views.thaw, name="thaw"),
]


def open_steps(user: User) -> int:
    return listings["steps"].select(user, {"state": "open"}).count()


def kinds_unused(user: User) -> list[str]:
    """A site needs no link to the kinds of a platform that it lacks. "New request" offers every kind."""
    used = {
        "tenant",
        "pool",
        "target",
        *views.visible_records(user).values_list("kind", flat=True).distinct(),
    }
    return [kind.plural for kind in record_kinds() if kind.name not in used]


pages.unused_lists.append(kinds_unused)
for kind in record_kinds():
    of_site = kind.owner is Owner.SITE
    pages.lists[kind.plural] = pages.ListPage(
        section="Fleet" if of_site else "Tenancy",
        who=pages.approvers if of_site else pages.everyone,
        order=kind.order,
        hidden=("spec", "removed"),
        link="/records/{id}/",
        empty=type(kind).__doc__ or "",
        bulk=[Link("Hold", "/records/hold/", who=pages.approvers)],
    )
pages.link("Steps", "/steps/?state=open", order=30, count=open_steps)
pages.lists["steps"] = pages.ListPage(
    section=None,
    hidden=("instructions", "commands", "confirm", "status"),
    link="/steps/{id}/",
    empty="What only a person can do, such as a reboot, is listed here with exact instructions.",
    bulk=[Link("Confirm", "/steps/confirm/")],
)
pages.lists["holds"] = pages.ListPage(
    section="Site",
    who=pages.approvers,
    empty="A hold stops the portal's writes for one record or node. Place one from its page.",
    buttons=[Link("Freeze the site", "/freeze/")],
    bulk=[Link("Lift", "/holds/lift/")],
)
pages.lists["resources"] = pages.ListPage(
    section="Site",
    who=pages.approvers,
    hidden=("wanted", "observed", "drift"),
    link="/resources/{id}/",
    linked="key",
    searchable=False,
    empty="Each object that the portal keeps on a target is listed here.",
)
pages.filter_choices["target"] = lambda user: Target.objects.values_list("name", flat=True)


@pages.panel("record", "sync/drift.html", order=5)
def drift(record: Record, user: User) -> Context | None:
    """For approvers, since an object may hold fields of the site's or of another tenant's."""
    rows = views.drift_rows(Resource.objects.filter(contributions__record=record)) if user.is_approver else []
    return {"record": record, "rows": rows} if rows else None


@pages.panel("target", "sync/connection.html", order=10)
def connection(target: Target, user: User) -> Context:
    return {"target": target}


@pages.panel("target form", "sync/credentials.html", side=True)
def credentials(values: Values, user: User) -> Context:
    folder = Path(settings.CREDENTIALS_DIR)
    return {"folder": folder, "files": sorted(file.name for file in folder.glob("[!.]*") if file.is_file())}
