import shlex

from django.urls import path

from core import pages
from core.models import Record, User
from core.pages import Context
from core.specs import Values
from nodes.models import Pool
from platforms.openstack import affinity, installer, isolation, placement, views
from platforms.openstack.projects import Project
from platforms.openstack.server_groups import ServerGroupSpec
from platforms.openstack.target import OpenStackSpec
from sync.models import Resource, Status

urlpatterns = [path("server-groups/<int:pk>/manifests/", views.manifests, name="patch-manifests")]


def _boot(project: Project, *options: str) -> str:
    scope = ["--os-project-name", project.name, "--os-project-domain-name", project.domain]
    return shlex.join(["openstack", *scope, "server", "create", *options, "--image", "IMAGE", "NAME"])


@pages.panel("openstack/pool.html", "pool", order=10)
def pool_use(pool: Pool, user: User) -> Context | None:
    if pool.target.type != "openstack" or pool.tenant is None:
        return None
    made = Resource.objects.filter(contributions__record=pool, type="flavor", status=Status.LIVE)
    flavors = [
        {
            "name": name,
            **fields,
            "memory_gib": fields["ram"] // 1024,
            "devices": fields.get("spec:pci_passthrough:alias"),
        }
        for name, fields in made.values_list("key", "wanted")
        if fields
    ]
    flavors.sort(key=lambda flavor: (flavor["devices"] or "", flavor["vcpus"], flavor["ram"]))
    example = next((flavor for flavor in flavors if flavor["devices"]), flavors[0] if flavors else None)
    return {
        "isolation": isolation.of(pool.target),
        "flavors": flavors,
        "command": example and _boot(Project.of(pool), "--flavor", example["name"]),
    }


@pages.panel("openstack/project.html", "pool", "server-group", order=15, side=True)
def project_facts(record: Record, user: User) -> Context | None:
    ours = Resource.objects.filter(contributions__record=record, written__isnull=False)
    found = {each.type: each for each in ours.filter(type__in=("project", "project-roles", "project-quota"))}
    if not (project := found.get("project")):
        return None
    roles, quota = found.get("project-roles"), found.get("project-quota")
    limits = (quota.observed or {}) if quota else {}
    facts: Values = {
        "Name": project.key,
        "Domain": OpenStackSpec.of(project.target).domain,
        "Id": project.remote_id,
    }
    for name, label, unit in (
        ("cores", "Cores", 1),
        ("ram", "Memory (GiB)", 1024),
        ("instances", "Servers", 1),
    ):
        if (limit := limits.get(name)) is not None:
            facts[label] = "No limit" if limit < 0 else limit // unit
    return {"facts": facts, "no_account": (roles.facts or {}).get("no_account") if roles else None}


@pages.panel("openstack/project.html", "project", order=15)
def project_itself(record: Record, user: User) -> Context | None:
    return project_facts.context(record, user)


@pages.panel("openstack/group.html", "server-group", order=10)
def servers(record: Record, user: User) -> Context | None:
    group = placement.describe([record], user)[record.pk]
    if not group["group_id"]:
        return None
    policy = ServerGroupSpec.of(record).policy
    return group | {
        "record": record,
        "is_hard": affinity.is_hard(policy),
        "command": _boot(Project.of(record), "--hint", f"group={group['group_id']}", "--flavor", "FLAVOR"),
        "lines": installer.install_config_lines(policy),
    }
