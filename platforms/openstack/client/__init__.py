"""A client for Keystone, Nova and Placement. Every call has a timeout, and fails with a TargetError alone."""

from pathlib import Path

from platforms.openstack.client.api import asking, read_clouds_yaml
from platforms.openstack.client.keystone import Keystone
from platforms.openstack.client.nova import Nova
from platforms.openstack.client.placement import Placement
from sync.drivers.errors import Cause, TargetError
from sync.drivers.parallel import Parallel


class OpenStack:
    def __init__(self, clouds_yaml: Path, cloud: str = "", timeout: float = 10) -> None:
        self.region = read_clouds_yaml(clouds_yaml, cloud, timeout)
        self.parallel = Parallel(8)
        self.keystone = Keystone(self.region)
        self.nova = Nova(self.region)
        self.placement = Placement(self.region)

    def nova_in(self, project: str) -> Nova:
        return self.nova.as_project(project, self.keystone.url)

    def identity(self) -> str:
        """Identifies this Nova, whatever address or account is used to reach it."""
        catalog = self.keystone.token().service_catalog
        with asking("Nova"):
            nova = catalog.endpoint_data_for(
                service_type="compute",
                interface=self.region.get_interface("compute") or "public",
                region_name=self.region.get_region_name("compute") or None,
            )
            return f"{nova.service_id}/{nova.region_name}"

    def check(self) -> None:
        """Fail with the first thing that is wrong, or with all the rights that are missing. Only reads."""
        token = self.keystone.token()
        probes = {
            "list projects": lambda: self.keystone.projects(name=token.project_name or "admin"),
            "list users": lambda: self.keystone.find("users", token.username, domain_id=token.user_domain_id),
            "list roles": lambda: self.keystone.find("roles", "member"),
            "list hypervisors": lambda: self.nova.call("GET", "/os-hypervisors", "hypervisors", limit=1),
            "list aggregates": self.nova.aggregates,
            "list all servers": lambda: self.nova.call("GET", "/servers", "servers", all_tenants=1, limit=1),
        }
        missing = []
        for right, probe in probes.items():
            try:
                probe()
            except TargetError as error:
                if error.cause is not Cause.RIGHTS:
                    raise
                missing.append(right)
        if missing:
            message = f"{token.username} may not {', '.join(missing)}. Give it the admin role on its project."
            raise TargetError(Cause.RIGHTS, message)
