"""Hosts, aggregates, quotas, flavors and server groups. Servers are only ever read."""

import copy
from collections.abc import Mapping
from typing import Self

from keystoneauth1.identity import v3
from keystoneauth1.session import Session

from platforms.openstack.client.api import Json, Service
from sync.drivers.errors import Cause, TargetError

PAGE_SIZE = 200  # of servers and hypervisors: a busy cloud takes too long over its usual 1,000


class Nova(Service):
    type = "compute"
    microversion = "2.86"  # validates extra specs, and still reports a hypervisor's size

    def as_project(self, project: str, keystone_url: str) -> Self:
        """The same account, acting in another project, where it needs a role."""
        token, session = self.token(), self.session
        if isinstance(session.auth, v3.ApplicationCredential):
            raise TargetError(
                Cause.REFUSED,
                "An application credential can't act in a tenant's project, where a server group has to be "
                "made. Give this target a user and a password.",
            )
        scoped = copy.copy(self)
        scoped.url = self.url.replace(token.project_id or project, project)  # older catalogs name the project
        scoped.session = Session(
            v3.Token(keystone_url, token.auth_token, project_id=project),
            session=session.session,
            verify=session.verify,
            cert=session.cert,
            timeout=session.timeout,
        )
        try:
            scoped.token()
        except TargetError as error:
            if error.cause is not Cause.LOGIN:
                raise
            raise TargetError(Cause.RIGHTS, f"{token.username} has no role in the project.") from error
        return scoped

    def _next_query(self, page: Json, key: str, query: Json) -> Json | None:
        """Always ask for another page: Nova omits the link if it dropped orphans or duplicates."""
        if key in ("hypervisors", "servers"):
            return query | {"marker": page[key][-1]["id"]}
        return super()._next_query(page, key, query)

    def hypervisors(self, **query: str) -> list[Json]:
        """Fails when a cell doesn't answer."""
        return self.listing("/os-hypervisors/detail", "hypervisors", limit=PAGE_SIZE, **query)

    def server_counts(self) -> dict[str, int]:
        """The number of servers on each host."""
        hypervisors = _never_empty(self.hypervisors(with_servers="true"), "hypervisors")
        return {each["service"]["host"]: len(each.get("servers", ())) for each in hypervisors}

    def services(self) -> list[Json]:
        return _never_empty(self.listing("/os-services", "services"), "services")

    def compute_services(self) -> dict[str, Json]:
        """By host. Where its cell doesn't answer, a service has nothing but the status UNKNOWN."""
        return {each["host"]: each for each in self.services() if each["binary"] == "nova-compute"}

    def silent_hosts(self) -> set[str]:
        """The hosts whose cell doesn't answer."""
        return {host for host, service in self.compute_services().items() if service["status"] == "UNKNOWN"}

    def disable_service(self, service: str, reason: str) -> None:
        self.call(
            "PUT", f"/os-services/{service}", "service", {"status": "disabled", "disabled_reason": reason}
        )

    def enable_service(self, service: str) -> None:
        self.call("PUT", f"/os-services/{service}", "service", {"status": "enabled"})

    def servers(self, **query: str) -> list[Json]:
        """All projects' servers, filtered by `host` or `project_id`. Omits those in unreachable cells."""
        return self.listing("/servers/detail", "servers", all_tenants="true", limit=PAGE_SIZE, **query)

    def aggregates(self) -> list[Json]:
        return self.listing("/os-aggregates", "aggregates")

    def aggregate(self, aggregate: int) -> Json | None:
        return self.get(f"/os-aggregates/{aggregate}", "aggregate")

    def create_aggregate(self, name: str) -> Json:
        return self.call("POST", "/os-aggregates", "aggregate", {"aggregate": {"name": name}})

    def set_metadata(self, aggregate: int, metadata: Mapping[str, str | None]) -> Json:
        """Merge these keys in. None removes a key."""
        return self._aggregate_action(aggregate, {"set_metadata": {"metadata": metadata}})

    def add_host(self, aggregate: int, host: str) -> Json:
        return self._aggregate_action(aggregate, {"add_host": {"host": host}})

    def remove_host(self, aggregate: int, host: str) -> Json:
        return self._aggregate_action(aggregate, {"remove_host": {"host": host}})

    def _aggregate_action(self, aggregate: int, action: Json) -> Json:
        return self.call("POST", f"/os-aggregates/{aggregate}/action", "aggregate", action)

    def delete_aggregate(self, aggregate: int) -> None:
        self.call("DELETE", f"/os-aggregates/{aggregate}")

    def quota(self, project: str) -> Json:
        return self.call("GET", f"/os-quota-sets/{project}", "quota_set")

    def set_quota(self, project: str, limits: Mapping[str, int]) -> Json:
        """A limit below what is in use stops new servers, and leaves the running ones."""
        body = {"quota_set": {**limits, "force": True}}
        return self.call("PUT", f"/os-quota-sets/{project}", "quota_set", body)

    def flavors(self) -> list[Json]:
        """Public and private ones, with their extra specs."""
        return self.listing("/flavors/detail", "flavors", is_public="none")

    def flavor(self, flavor: str) -> Json | None:
        return self.get(f"/flavors/{flavor}", "flavor")

    def create_private_flavor(self, name: str, vcpus: int, ram: int, disk: int, description: str) -> Json:
        flavor = {"name": name, "vcpus": vcpus, "ram": ram, "disk": disk, "description": description}
        return self.call(
            "POST", "/flavors", "flavor", {"flavor": {**flavor, "os-flavor-access:is_public": False}}
        )

    def describe_flavor(self, flavor: str, description: str | None) -> None:
        self.call("PUT", f"/flavors/{flavor}", "flavor", {"flavor": {"description": description}})

    def set_extra_specs(self, flavor: str, specs: Mapping[str, str | None]) -> Json:
        """Merge these keys in, and return those that Nova saved. None removes a key."""
        path, values = f"/flavors/{flavor}/os-extra_specs", {k: v for k, v in specs.items() if v is not None}
        saved = self.call("POST", path, "extra_specs", {"extra_specs": values}) if values else {}
        for key in specs.keys() - values.keys():
            self.call("DELETE", f"{path}/{key}")
        return saved

    def flavor_projects(self, flavor: str) -> list[str]:
        return _projects(self.listing(f"/flavors/{flavor}/os-flavor-access", "flavor_access"))

    def share_flavor(self, flavor: str, project: str, *, present: bool = True) -> list[str]:
        """Returns all the projects that may now use it."""
        action = {"addTenantAccess" if present else "removeTenantAccess": {"tenant": project}}
        return _projects(self.call("POST", f"/flavors/{flavor}/action", "flavor_access", action))

    def delete_flavor(self, flavor: str) -> None:
        self.call("DELETE", f"/flavors/{flavor}")

    def server_groups(self) -> list[Json]:
        """The groups of all projects. Nova gives no next-page link, so this pages by offset."""
        found: dict[str, Json] = {}
        while True:
            page = self.listing("/os-server-groups", "server_groups", all_projects="true", offset=len(found))
            if not (news := {group["id"]: group for group in page if group["id"] not in found}):
                return list(found.values())
            found |= news

    def server_group(self, group: str) -> Json | None:
        return self.get(f"/os-server-groups/{group}", "server_group")

    def create_server_group(self, name: str, policy: str, max_server_per_host: int | None = None) -> Json:
        """Create it in this client's project. Names aren't unique, so check before retrying."""
        group: Json = {"name": name, "policy": policy}
        if max_server_per_host:
            group["rules"] = {"max_server_per_host": max_server_per_host}
        return self.call("POST", "/os-server-groups", "server_group", {"server_group": group})

    def delete_server_group(self, group: str) -> None:
        self.call("DELETE", f"/os-server-groups/{group}")


def _never_empty(found: list[Json], what: str) -> list[Json]:
    if not found:
        raise TargetError(Cause.GARBLED, f"Nova lists no {what} at all.")
    return found


def _projects(grants: list[Json]) -> list[str]:
    return sorted(grant["tenant_id"] for grant in grants)
