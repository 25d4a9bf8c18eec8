"""A tenant's one project on a cloud. Every record that needs it renders it, and the first creates it."""

from collections.abc import Collection, Iterable, Iterator

from django.db.models import QuerySet

from core.changes import Change, Draft
from core.models import Record, Site
from core.specs import Values
from core.wants import Want
from platforms.openstack import marks
from platforms.openstack.resources.projects import at_least
from platforms.openstack.target import OpenStackSpec, roles
from sync.models import Target
from tenants import access
from tenants.models import Membership, Tenant

KINDS = ("project", "pool", "server-group")
# Nova's name for each limit, our field for it, and how many of Nova's units one of ours is.
LIMITS = (("cores", "cores", 1), ("ram", "memory_gib", 1024), ("instances", "instances", 1))


class Project:
    def __init__(self, tenant: Tenant, target: Target) -> None:
        self.tenant, self.target = tenant, target
        self.record = self.records().filter(kind="project").first()
        self.spec: Values = self.record.spec if self.record else {}
        self.name: str = self.spec.get("project") or tenant.name
        self.domain = OpenStackSpec.of(target).domain
        self.adopted = bool(self.spec.get("adopt"))
        self.want = Want(target.pk, "project", self.name, adopt=self.adopted)

    @classmethod
    def of(cls, record: Record) -> "Project":
        assert record.tenant is not None
        return cls(record.tenant, Target.objects.get(name=record.spec["target"]))

    def records(self) -> QuerySet[Record]:
        """The tenant's records on the cloud, with those that are still being removed."""
        return Record.objects.filter(kind__in=KINDS, tenant=self.tenant.pk, uses=self.target)

    def surveyed(self) -> Values:
        """Its id and marks, if the last survey saw it."""
        return self.target.fact("projects", {}).get(self.name, {})

    def accounts(self) -> list[tuple[str, str, str]]:
        """Who gets a role: "users" or "groups", the name, and the role."""
        given, spec = roles(self.target), OpenStackSpec.of(self.target)
        if pattern := spec.groups:
            names = {
                role: pattern.format(tenant=self.tenant.name, role=role) for role in Membership.Role.values
            }
            return [("groups", name, given[role]) for role, name in names.items()]
        members = access.members(self.tenant).items()
        return [("users", spec.users.format(user=user), given[role]) for user, role in members]

    def wants(self) -> Iterator[Want]:
        yield self.want
        yield self.roles(":".join(account) for account in self.accounts())

    def roles(self, fields: Iterable[str]) -> Want:
        given = dict.fromkeys(fields, True)
        return Want(self.target.pk, "project-roles", self.name, given, [self.want.ref], adopt=self.adopted)

    def quota(self, limits: Values, after: Collection[str] = ()) -> Want:
        """A share of the quota. An adopted project's limits are only raised, unless its record sets them."""
        floors = {name for name, field, _ in LIMITS if self.adopted and field not in self.spec}
        fields = {name: at_least(limit) if name in floors else limit for name, limit in limits.items()}
        return Want(self.target.pk, "project-quota", self.name, fields, [self.want.ref, *after])

    def review(self, change: Change, draft: Draft) -> None:
        """Review a record that uses the project."""
        if self.record and (self.adopted or self.name != self.tenant.name):  # so it is removed last
            self.record.used_by.add(*self.records().exclude(kind="project"))
        if change.before is not None:
            return
        cloud, surveyed = self.target.name, self.surveyed()
        ours = marks.project_tag(Site.get().installation, self.tenant.pk)
        if surveyed and ours not in surveyed["marks"] and not self.adopted:
            draft.warn(
                change,
                f"{cloud} has a project {self.name} that is not this tenant's, so this will fail until an "
                "admin adopts it, or gives the tenant a project of another name.",
            )
        if (known := self.target.fact("accounts")) is not None:
            known = set(known)
            if missing := sorted({name for _, name, _ in self.accounts() if name.casefold() not in known}):
                draft.warn(change, f"No account on {cloud}, and so no access yet: {', '.join(missing)}.")

    def review_removal(self, change: Change, draft: Draft) -> None:
        if not self.records().filter(removed=False).exclude(pk=change.record.pk).exists():
            draft.warn(
                change,
                f"Members lose their roles in the project {self.name} on {self.target.name}. "
                "The project stays, with all that is in it.",
            )
