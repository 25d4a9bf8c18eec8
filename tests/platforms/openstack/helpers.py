from core.models import Event
from nodes.models import Claim


def pool(name="gpu", tenant="blue", **fields):
    return {"kind": "pool", "tenant": tenant, "name": name, "target": "cloud", **fields}


def project(tenant="blue", **fields):
    return {"kind": "project", "tenant": tenant, "target": "cloud", **fields}


def group(name="workers", tenant="blue", **fields):
    return {"kind": "server-group", "tenant": tenant, "name": name, "target": "cloud", **fields}


def project_id(cloud, name="blue"):
    return next(cloud.admin.identity.projects(name=name)).id


def roles(cloud, name="blue"):
    found = cloud.admin.identity.role_assignments(
        scope_project_id=project_id(cloud, name), include_names=True
    )
    return {((each.user or each.group)["name"], each.role["name"]) for each in found}


def quota(cloud, name="blue"):
    return cloud.admin.compute.get_quota_set(project_id(cloud, name))


def aggregates(cloud):
    return {aggregate.name: sorted(aggregate.hosts) for aggregate in cloud.admin.compute.aggregates()}


def disabled(cloud):
    return {s.host: s.disabled_reason for s in cloud.admin.compute.services() if s.status == "disabled"}


def claims():
    return dict(Claim.objects.exclude(state="ended").values_list("node__name", "state"))


def writes():
    return Event.objects.filter(action="resource.written").count()
