"""What could be adopted on a cloud: each project, with its aggregates and server groups."""

import re
from collections.abc import Iterator

from django.utils.text import slugify

from core import hostlist
from core.models import Site
from core.specs import Values
from core.text import counted
from platforms.openstack import marks
from platforms.openstack.server_groups import policy_of
from sync.models import Target
from tenants.models import Tenant

SYSTEM_PROJECTS = ("admin", "service", "services")


def adoptable(target: Target) -> dict[str, list[Values]]:
    installation, found = Site.get().installation, {}
    aggregates = [each for each in target.fact("aggregates", []) if each["hosts"]]
    aggregates = [each for each in aggregates if marks.OWNER_KEY not in each["metadata"]]
    known_groups = set(target.resources.filter(type="server-group").values_list("remote_id", flat=True))
    groups = [each for each in target.fact("server_groups", []) if each["id"] not in known_groups]
    owned = target.resources.filter(type="project", written__isnull=False, tenant__isnull=False)
    owners = dict(owned.values_list("remote_id", "tenant__name"))
    tenants = set(Tenant.objects.values_list("name", flat=True))
    for name, project in sorted(target.fact("projects", {}).items()):
        if name in SYSTEM_PROJECTS or marks.installations(project["marks"]) - {installation}:
            continue
        tenant = owners.get(project["id"]) or _as_name(name, "project")
        common = {"tenant": tenant, "target": target.name, "adopt": True}
        pools = list(_pools([each for each in aggregates if marks.projects_of(each) == {project["id"]}]))
        server_groups = list(_groups([each for each in groups if each["project_id"] == project["id"]]))
        specs = [*pools, *server_groups]
        if project["id"] not in owners:
            specs.insert(0, {"kind": "project"} | ({} if name == tenant else {"project": name}))
        if specs:
            parts = f"{counted(len(pools), 'aggregate')} and {counted(len(server_groups), 'server group')}"
            whose = f"the {'' if tenant in tenants else 'new '}tenant {tenant}"
            founding = [] if tenant in tenants else [{"kind": "tenant", "name": tenant}]
            found[f"Project {name} with {parts}, for {whose}"] = founding + [spec | common for spec in specs]
    return found


def _pools(aggregates: list[Values]) -> Iterator[Values]:
    for name, aggregate in _named(aggregates, "pool"):
        nodes = hostlist.fold(aggregate["hosts"])
        yield {"kind": "pool", "name": name, "aggregate": aggregate["name"], "nodes": nodes}


def _groups(groups: list[Values]) -> Iterator[Values]:
    for name, group in _named(groups, "group"):
        spec = {
            "kind": "server-group",
            "name": name,
            "group_id": group["id"],
            "size": len(group["members"]) or 1,
        }
        yield spec | {field: value for field, value in policy_of(group).items() if value}


def _named(objects: list[Values], noun: str) -> Iterator[tuple[str, Values]]:
    taken: set[str] = set()
    for position, each in enumerate(objects, 1):
        name = _as_name(each["name"], noun)
        taken.add(name := f"{name}-{position}" if name in taken else name)
        yield name, each


def _as_name(text: str, noun: str) -> str:
    """The nearest name that a record can have, with room for a number."""
    name = slugify(re.sub(r"[._/]", " ", text))
    return (name if name[:1].isalpha() else f"{noun}-{name}")[:26].rstrip("-")
