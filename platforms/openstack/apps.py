from django.apps import AppConfig


class OpenStackConfig(AppConfig):
    name = "platforms.openstack"

    def ready(self) -> None:
        from approvals.record_lists import Records
        from core.api import endpoints
        from core.kinds import kinds
        from core.listing import listings
        from core.pages import ui
        from platforms.openstack import api, machinesets, pages, platform
        from platforms.openstack.listings import ServerGroups
        from platforms.openstack.project_kind import ProjectKind
        from platforms.openstack.resources import flavors, hosts, occupancy, projects, roles, server_groups
        from platforms.openstack.server_groups import ServerGroupKind
        from sync.types import resource_types, target_types

        target_types.add(platform.OpenStack())
        kinds.add(ProjectKind(), ServerGroupKind())
        listings.add(Records("project"), ServerGroups("server-group"))
        resource_types.add(projects.ProjectType(), projects.Quota(), roles.Roles())
        resource_types.add(hosts.Aggregate(), hosts.DisabledHost(), flavors.Flavor())
        resource_types.add(occupancy.Exclusive(), occupancy.Vacated(), occupancy.Empty())
        resource_types.add(server_groups.ServerGroup(), machinesets.Machines())
        endpoints.add(api.ServerGroupActions)
        ui.add(pages)
