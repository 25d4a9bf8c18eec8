"""Projects, accounts and roles."""

import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from urllib.parse import quote

from platforms.openstack.client.api import Json, Service
from sync.drivers.errors import Cause, TargetError

PAGE_SIZE = 1000  # unless it is given a limit, Keystone stops at max_db_limit and does not say so
REMEMBER_SECONDS = 600


class Keystone(Service):
    type = "identity"

    def find(self, collection: str, name: str, **query: str) -> str | None:
        """The id of the domain, role, user or group of this name."""
        found = self.listing(f"/{collection}", collection, name=name, **query)
        return found[0]["id"] if found else None

    def require(self, collection: str, name: str) -> str:
        if not (found := self.find(collection, name)):
            raise TargetError(Cause.REFUSED, f"Keystone has no {collection.removesuffix('s')} named {name}.")
        self._ids[collection, name] = found, time.monotonic() + REMEMBER_SECONDS
        return found

    def id_of(self, collection: str, name: str) -> str:
        """Like `require`, but cached: domains and roles are rarely recreated."""
        found, until = self._ids.get((collection, name), ("", 0.0))
        return found if time.monotonic() < until else self.require(collection, name)

    @cached_property
    def _ids(self) -> dict[tuple[str, str], tuple[str, float]]:
        return {}

    def accounts(self, collection: str, domain: str) -> list[Json]:
        """A domain's `users` or `groups`."""
        return self.listing(f"/{collection}", collection, domain_id=domain, limit=PAGE_SIZE)

    def projects(self, **query: str) -> list[Json]:
        return self.listing("/projects", "projects", limit=PAGE_SIZE, **query)

    def project(self, project: str) -> Json | None:
        return self.get(f"/projects/{project}", "project")

    def create_project(self, name: str, domain: str, tags: Iterable[str]) -> Json:
        project = {"name": name, "domain_id": domain, "tags": list(tags)}
        return self.call("POST", "/projects", "project", {"project": project})

    def tag(self, project: str, tag: str, *, present: bool = True) -> None:
        self.call("PUT" if present else "DELETE", f"/projects/{project}/tags/{quote(tag, safe='')}")

    def assignments(self, projects: Sequence[str]) -> list[Json]:
        """The roles that were given on these projects, and perhaps on others, with their holders' names."""
        query = {} if projects[1:] else {"scope.project.id": projects[0]}
        found = self.listing("/role_assignments", "role_assignments", include_names="true", **query)
        return [each for each in found if each["scope"].keys() == {"project"}]

    def is_assigned(self, project: str, collection: str, holder: str, role: str) -> bool:
        return self.get(f"/projects/{project}/{collection}/{holder}/roles/{role}") is not None

    def assign(self, project: str, collection: str, holder: str, role: str, *, present: bool = True) -> None:
        """Give one of the `users` or `groups` a role, or take it away."""
        self.call("PUT" if present else "DELETE", f"/projects/{project}/{collection}/{holder}/roles/{role}")
