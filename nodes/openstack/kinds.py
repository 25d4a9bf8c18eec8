"""Ties clouds into the engine."""

from nodes.kubernetes import spread
from nodes.openstack import adoption, placement, pools, project_kind  # noqa: F401  (they register)
from nodes.openstack.resources import flavors, hosts, occupancy, projects, roles, server_groups  # noqa: F401

spread.hypervisors.append(placement.hypervisors)
