"""How each sort of object on a cloud is read and written."""

from collections.abc import Callable

from core.specs import Values
from core.wants import Fields, ref
from platforms.openstack.connection import Client
from sync.models import Resource
from sync.types import Session

SILENT_CELL = "Nova can't reach the cell of {}."


def with_unlisted(
    session: Session[Client],
    listed: list[Values],
    resources: list[Resource],
    fetch: Callable[[Resource], Values | None],
    id: str = "id",
) -> list[Values]:
    """Add known objects that the list lacks, by fetching each: a list may have been cut short."""
    ids = {"", *(each[id] for each in listed)}
    unlisted = [resource for resource in resources if resource.remote_id not in ids]
    return [*listed, *filter(None, session.client.parallel.map(fetch, unlisted))]


def project_id(session: Session[Client], resource: Resource) -> str:
    """The id of the project that a resource depends on. Empty if there is none, or it was never seen."""
    start = ref(session.target.pk, "project", "")
    return next((session.remote_ids.get(each, "") for each in resource.after if each.startswith(start)), "")


def prefixed(fields: Fields, prefix: str) -> Fields:
    return {name.removeprefix(prefix): value for name, value in fields.items() if name.startswith(prefix)}
