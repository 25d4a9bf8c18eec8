from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.exceptions import ValidationError

from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import ADVANCED, Choice, MapOf, Name, OptionalNumber, Text
from core.kinds import Owner
from core.models import Record, User
from core.specs import Spec, Values
from tenants import quotas
from tenants.models import GroupRole, Membership, Tenant
from tenants.records import RecordKind

MOST_MEMBERS = 5000


class QuotaSpec(Spec):
    nodes = OptionalNumber(
        max_value=10**7,
    )
    gpus = OptionalNumber(
        label="GPUs",
        max_value=10**8,
    )


class TenantSpec(Spec):
    name = Name(help_text="It starts the names of the team's namespaces, groups and projects.")
    description = Text(max_length=200, required=False, allow_blank=True)
    members = MapOf(
        Choice(Membership.Role.choices),
        required=False,
        help_text="User names and their roles. Left empty, whoever asks becomes the owner.",
        style={"placeholder": "user name"},
    )
    quota = QuotaSpec(required=False, help_text="The most that the team may hold at once. Empty is no limit.")
    groups = MapOf(
        Choice(Membership.Role.choices),
        required=False,
        help_text="Single sign-on groups, and the role that each gives its people.",
        style=ADVANCED,
    )

    def validate_members(self, members: dict[str, str]) -> dict[str, str]:
        if len(members) > MOST_MEMBERS:
            raise Invalid(f"Name at most {MOST_MEMBERS:,} members. Give larger teams their roles by group.")
        for username in members:
            try:
                UnicodeUsernameValidator()(username if len(username) <= 150 else "")
            except ValidationError as error:
                raise Invalid(f"{username!r} is not a user name: use letters, digits and @.+-_") from error
        return members


class TenantKind(RecordKind[Tenant]):
    """A team, with its members and its quota."""

    name, plural = "tenant", "tenants"
    model, spec = Tenant, TenantSpec
    owner = Owner.TENANT
    order = 20
    listed_fields = ("description", "members", "quota")

    def tenant_name(self, given: Values) -> str:
        return self.key(given)

    def key(self, given: Values) -> str:
        return str(given.get("name") or "").strip()

    def implied(self, removal: Change[Tenant]) -> list[Values]:
        owned = Record.objects.filter(tenant=removal.tenant, removed=False).exclude(kind=self.name)
        return [{"kind": r.kind, "tenant": removal.key, "name": r.name, "remove": True} for r in owned]

    def put(self, changes: list[Change[Tenant]], draft: Draft) -> None:
        for change in changes:
            assert change.after is not None
            if not (change.before or change.after.get("members") or draft.requester.is_approver):
                change.after["members"] = {draft.requester.username: Membership.Role.OWNER.value}
        super().put(changes, draft)

    def saved(self, change: Change[Tenant], draft: Draft) -> None:
        tenant = change.tenant = change.record
        Record.objects.filter(pk=tenant.pk).update(tenant=tenant.pk)
        members = TenantSpec.of(tenant).members
        tenant.memberships.filter(from_group=False).delete()
        Membership.objects.bulk_create(
            Membership(tenant=tenant, username=u, role=r) for u, r in members.items()
        )
        tenant.group_roles.all().delete()
        GroupRole.objects.bulk_create(
            GroupRole(tenant=tenant, group=group, role=role)
            for group, role in TenantSpec.of(tenant).groups.items()
        )
        if not tenant.memberships.filter(role=Membership.Role.OWNER).exists():
            draft.warn(
                change, f"{tenant.name} has no owner, so only approvers can ask to change its members."
            )
        known = set(User.objects.filter(username__in=members).values_list("username", flat=True))
        if unknown := sorted(members.keys() - known):
            draft.say(change, "", staff_text=f"No account in the portal yet: {', '.join(unknown)}.")

    def removing(self, change: Change[Tenant], draft: Draft) -> None:
        draft.danger(
            change, f"Removes the tenant {change.key} with all its records. Its members lose access."
        )

    def review(self, changes: list[Change[Tenant]], draft: Draft) -> None:
        limited = [change for change in changes if change.after and change.alters("quota")]
        used = quotas.usage([change.record.pk for change in limited])
        for change in limited:
            for overrun in quotas.overruns(change.record, used[change.record.pk]).values():
                draft.warn(change, f"{overrun} It keeps them, and can't grow.")
