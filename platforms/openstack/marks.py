"""Where each sort of object carries the mark of the installation that owns it."""

import re
from collections.abc import Iterable

from core.specs import Values

OWNER_KEY = "tenantry_owner"  # in an aggregate's metadata
POOL_KEY = "tenantry_pool"
TENANT_KEY = "filter_tenant_id"  # Nova reads every key with this prefix
TAG_PREFIX = "tenantry:"


def project_tag(installation: str, tenant_id: int | None) -> str:
    """Includes the tenant's id: a project outlives its tenant, and a namesake must not inherit it."""
    return f"{TAG_PREFIX}{installation}:{tenant_id}"


def project_tags(tags: Iterable[str]) -> list[str]:
    return [tag for tag in tags if tag.startswith(TAG_PREFIX)]


def installations(tags: Iterable[str]) -> set[str]:
    return {tag.split(":")[1] for tag in project_tags(tags)}


def signed(text: str, installation: str) -> str:
    """Append our mark to a flavor's description, or to the reason why a host is disabled."""
    return f"{text} (Tenantry {installation})"


def signer(text: str | None) -> str | None:
    signature = re.search(r"\(Tenantry (\w+)\)\Z", text or "")
    return signature[1] if signature else None


def projects_of(aggregate: Values) -> set[str]:
    """The ids of the projects that an aggregate is kept for."""
    lists = (value for key, value in aggregate["metadata"].items() if key.startswith(TENANT_KEY))
    return {project.strip() for value in lists for project in value.split(",")}
