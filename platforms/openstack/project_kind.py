"""The project kind: for quota on the shared hosts, or to adopt an existing project."""

import shlex
from collections.abc import Iterator

from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import ADVANCED, Flag, Name, OptionalNumber, Text
from core.kinds import Owner
from core.models import Record
from core.specs import Spec, Values
from core.wants import Want
from platforms.openstack import isolation
from platforms.openstack.projects import LIMITS, Project
from sync.steps import step
from tenants.records import RecordKind, Reference


class ProjectSpec(Spec):
    tenant = Reference("tenant")
    name = Name(required=False, help_text="This record's name. Defaults to the cloud's.", style=ADVANCED)
    target = Reference("target", ["openstack"])
    cores = OptionalNumber(help_text="Beyond what the tenant's pools give. Empty is the cloud's default.")
    memory_gib = OptionalNumber(label="Memory (GiB)")
    instances = OptionalNumber(label="Servers")
    network = Flag(default=True, help_text="Have the site set up a network for it.")
    project = Text(
        max_length=64, required=False, help_text="Its name on the cloud, if not the tenant's.", style=ADVANCED
    )
    adopt = Flag(required=False, help_text="Take over a project that exists already.", style=ADVANCED)

    admin_only = {"adopt", "project"}


class ProjectKind(RecordKind[Record]):
    """A project on an OpenStack cloud, or more quota for it, on the hosts that all projects share."""

    name, plural = "project", "projects"
    spec, owner = ProjectSpec, Owner.TENANT
    order = 30
    fixed_fields = ("target", "project")
    listed_fields = ("target", "cores", "memory_gib", "instances")

    def key(self, given: Values) -> str:
        return super().key(given | {"name": given.get("name") or given.get("target")})

    def clean(self, spec: Spec, values: Values) -> Values:
        values = super().clean(spec, values)
        return values | {"name": values.get("name") or values["target"]}

    def saved(self, change: Change[Record], draft: Draft) -> None:
        project = Project.of(change.record)
        neighbours = project.records().exclude(pk=change.record.pk)
        if twin := neighbours.filter(kind=self.name).first():
            raise Invalid({"target": [f"A tenant has one project on a cloud. Change the {twin} instead."]})
        if change.before is None and project.name != project.tenant.name and neighbours.exists():
            raise Invalid({"project": [f"The tenant already uses the project {project.tenant.name} there."]})
        if project.adopted and change.alters("adopt") and not project.surveyed():
            raise Invalid({"project": [f"{project.target.name} has no project {project.name} to adopt."]})
        draft.touch(neighbours.values_list("pk", flat=True))
        project.review(change, draft)

    def removing(self, change: Change[Record], draft: Draft) -> None:
        Project.of(change.record).review_removal(change, draft)

    def review(self, changes: list[Change[Record]], draft: Draft) -> None:
        for change in changes:
            if change.after and any(change.alters(field) for _, field, _ in LIMITS):
                project = Project.of(change.record)
                has_pool = project.records().filter(kind="pool", removed=False).exists()
                if has_pool and isolation.of(project.target).tenant_stays_in:
                    cloud = project.target.name
                    draft.warn(
                        change, f"{cloud} keeps the tenant's servers on its pools, whatever the quota."
                    )

    def render(self, record: Record) -> Iterator[Want]:
        project, spec = Project.of(record), record.spec
        yield from project.wants()
        if limits := {name: spec[field] * unit for name, field, unit in LIMITS if field in spec}:
            yield project.quota(limits)
        if spec["network"] and not project.adopted:
            owner = shlex.join(["--project", project.name, "--project-domain", project.domain])
            network, router = (shlex.quote(f"{project.name}-{part}") for part in ("network", "router"))
            yield step(
                record,
                project.target.pk,
                "network",
                f"Give the project {project.name} a network",
                "Tenantry does not touch Neutron. "
                "Put in a range and your external network, or share a network.",
                [
                    f"openstack network create {owner} {network}",
                    f"openstack subnet create {owner} --network {network} --subnet-range RANGE {network}",
                    f"openstack router create {owner} --external-gateway EXTERNAL_NETWORK {router}",
                    f"openstack router add subnet {router} {network}",
                ],
                after=[project.want.ref],
            )
