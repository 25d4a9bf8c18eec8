from pathlib import Path

from django.conf import settings
from django.urls import path
from django.utils import timezone

from core import pages
from core.listing import listings
from core.models import Record, User
from core.pages import Context, Link
from core.specs import Values
from sync import views, windows
from sync.models import Resource, Target
from sync.specs import TargetSpec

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


links = [Link("Steps", "steps", query={"state": "open"}, order=30, count=open_steps)]


@pages.panel("sync/drift.html", "record", order=5)
def drift(record: Record, user: User) -> Context | None:
    """Approvers only, because an object may contain the site's fields or another tenant's."""
    rows = views.drift_rows(Resource.objects.filter(contributions__record=record)) if user.is_approver else []
    return {"record": record, "rows": rows} if rows else None


@pages.panel("sync/connection.html", "target", order=10)
def connection(target: Target, user: User) -> Context:
    return {"target": target}


@pages.panel("sync/credentials.html", "target form", side=True)
def credentials(values: Values, user: User) -> Context:
    folder = Path(settings.CREDENTIALS_DIR)
    return {"folder": folder, "files": sorted(file.name for file in folder.glob("[!.]*") if file.is_file())}


@pages.panel("sync/windows.html", "target", order=40, side=True)
def change_windows(target: Target, user: User) -> Context | None:
    if not (listed := TargetSpec.of(target).change_windows):
        return None
    return {"windows": listed, "opens": windows.next_opening(target, timezone.now())}
