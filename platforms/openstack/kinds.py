"""Ties clouds into the engine."""

from platforms.kubernetes import spread
from platforms.openstack import adoption, placement, pools, project_kind  # noqa: F401  (they register)
from platforms.openstack.resources import flavors, hosts, occupancy, projects, roles, server_groups  # noqa: F401

spread.hypervisors.append(placement.hypervisors)
