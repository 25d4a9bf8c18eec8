"""A running sandbox cloud, as its operator and its users reach it: through openstacksdk."""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from sandbox.openstack import config


class Cloud:
    name = config.CLOUD
    hosts = config.HOSTS
    gpu_hosts = config.GPU_HOSTS

    def __init__(self, state: Path, ports: Mapping[str, int], password: str) -> None:
        self.state = state
        self.ports = ports
        self.password = password  # of every account
        self.clouds_yaml = self.write_clouds_yaml(state / "clouds.yaml")

    def settings(self, user: str = "admin", project: str = "admin") -> dict[str, Any]:
        return {"auth": config.login(self.ports, user, self.password, project), "region_name": config.REGION}

    def write_clouds_yaml(self, path: Path, user: str = "admin", project: str = "admin") -> Path:
        path.touch(mode=0o600)
        path.write_text(yaml.safe_dump({"clouds": {self.name: self.settings(user, project)}}))
        return path

    def connect(self, user: str = "admin", project: str = "admin") -> Any:
        import openstack

        settings = self.settings(user, project)
        return openstack.connect(load_yaml_config=False, load_envvars=False, api_timeout=120, **settings)

    @cached_property
    def admin(self) -> Any:
        return self.connect()

    def add_user(self, name: str) -> str:
        """Make an account with no roles, and return its id."""
        return self.admin.identity.create_user(name=name, password=self.password, domain_id="default").id

    def add_project(self, name: str) -> Any:
        """Make a project that is none of the portal's, and connect as its one member, of the same name."""
        keystone = self.admin.identity
        project = keystone.create_project(name=name, domain_id="default")
        member = next(keystone.roles(name="member"))
        keystone.assign_project_role_to_user(project, self.add_user(name), member)
        return self.connect(name, name)

    def add_flavor(self, name: str = "tiny") -> str:
        """Make a small public flavor, and return its id."""
        return self.admin.compute.create_flavor(name=name, vcpus=1, ram=512, disk=1).id

    def boot(self, connection: Any, flavor: str, name: str = "server", **options: object) -> Any:
        """Boot a server and return it as an admin sees it. Its `compute_host` is None if no host took it."""
        server = connection.compute.create_server(
            name=name, image_id=config.IMAGE, flavor_id=flavor, networks="none", **options
        )
        deadline = time.monotonic() + 120
        while (server := self.admin.compute.get_server(server.id)).status == "BUILD":
            if time.monotonic() > deadline:
                raise TimeoutError(f"{name} is still building. See {self.state / 'nova.log'}.")
            time.sleep(0.2)
        return server

    def delete_servers(self, *servers: Any) -> None:
        for server in servers:
            self.admin.compute.delete_server(server.id)
        for server in servers:
            self.admin.compute.wait_for_delete(server, interval=0.2, wait=120)

    @contextmanager
    def altered(self, database: str, do: str, undo: str) -> Iterator[None]:
        """For a state that no API call brings about: SQL for one of the services' databases."""
        with closing(sqlite3.connect(self.state / f"{database}.db", timeout=30)) as connection:
            connection.executescript(do)
            try:
                yield
            finally:
                connection.executescript(undo)

    def cell_down(self) -> AbstractContextManager[None]:
        """Queries for the servers, services and hosts of the one cell fail."""
        tables = ("instances", "services", "compute_nodes")
        do = "".join(f"ALTER TABLE {table} RENAME TO away_{table};" for table in tables)
        undo = "".join(f"ALTER TABLE away_{table} RENAME TO {table};" for table in tables)
        return self.altered("nova_cell1", f"BEGIN IMMEDIATE;{do}COMMIT", f"BEGIN IMMEDIATE;{undo}COMMIT")

    def reset(self) -> None:
        """Remove all that was made since the cloud first started."""
        nova, keystone = self.admin.compute, self.admin.identity
        self.delete_servers(*nova.servers(all_projects=True))
        for group in list(nova.server_groups(all_projects=True)):
            nova.delete_server_group(group)
        for flavor in list(nova.flavors()):
            nova.delete_flavor(flavor)
        for aggregate in list(nova.aggregates()):
            for host in aggregate.hosts:
                nova.remove_host_from_aggregate(aggregate.id, host)
            nova.delete_aggregate(aggregate.id)
        for service in list(nova.services(binary="nova-compute")):
            if service.status == "disabled":
                nova.enable_service(service)
        for project in list(keystone.projects()):
            if project.name != "admin":
                keystone.delete_project(project)
        for user in list(keystone.users()):
            if user.name != "admin":
                keystone.delete_user(user)
