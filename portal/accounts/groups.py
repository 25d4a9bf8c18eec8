"""Roles that come from the provider's groups. They last until the groups change or lapse."""

from collections.abc import Collection, Mapping

from django.conf import settings
from django.contrib.auth.models import Group
from django.db.models import Q, QuerySet
from django.utils import timezone

from core import audit
from core.bulk import among
from core.models import Site, User
from portal.accounts.models import Identity
from sync.actions import members_changed
from sync.hooks import EngineHooks
from tenants.kinds import TenantSpec
from tenants.models import GroupRole, Membership, Tenant


def set_groups(identity: Identity, groups: Collection[str]) -> None:
    """Set a user's group-based roles, here and on the targets. The caller holds the site lock."""
    user = identity.user
    identity.groups = sorted(groups)
    role = _best(User.Role.values[::-1], settings.OIDC_SITE_ROLES, groups)
    if role != identity.role:  # a role set by an admin stays until the group-based role changes
        user.role = identity.role = role
        user.save()
        audit.log("user.role", f"user {user}", f"By group: {role or 'no site role'}.", actor=None)
    identity.save()
    names = [name for name in groups if len(name) <= 150]  # approval rules name these
    Group.objects.bulk_create([Group(name=name) for name in names], ignore_conflicts=True)
    user.groups.set(Group.objects.filter(name__in=names))
    by_group = Membership.objects.filter(username=user.username, from_group=True)
    before = dict(by_group.values_list("tenant", "role"))
    named = among(GroupRole.objects.all(), "group", groups).values("tenant")
    for tenant in Tenant.objects.filter(Q(pk__in=named) | Q(pk__in=before)):
        old, new = before.get(tenant.pk, ""), _tenant_role(tenant, groups)
        if old != new:
            by_group.filter(tenant=tenant).delete()
            if new:
                by_group.create(tenant=tenant, username=user.username, role=new, from_group=True)
            audit.log("member.grouped", tenant, f"{user}, by group: {new or 'no role'}.", actor=None)
            members_changed(tenant)
            if old == Membership.Role.OWNER:
                flag_if_ownerless(tenant)


def regroup(instance: Tenant, **signal: object) -> None:
    """Rebuild a tenant's group-based memberships when it is saved. The request does the rendering."""
    instance.memberships.filter(from_group=True).delete()
    if TenantSpec.of(instance).groups:
        Membership.objects.bulk_create(
            Membership(tenant=instance, username=username, role=role, from_group=True)
            for username, groups in Identity.objects.values_list("user__username", "groups")
            if (role := _tenant_role(instance, groups))
        )


class Lapses(EngineHooks):
    def tick(self) -> None:
        """Expire group-based roles, because the provider reports a user's groups only at sign-in."""
        overdue = Identity.objects.filter(lapses_at__lte=timezone.now())
        if not overdue.exists():
            return
        with Site.lock():
            for identity in overdue.select_related("user"):
                if (
                    identity.role
                    or Membership.objects.filter(username=identity.user.username, from_group=True).exists()
                ):
                    message = "Roles that came from groups have lapsed. Signing in renews them."
                    audit.log(
                        "user.lapsed", f"user {identity.user}", message, actor=None, user=identity.user_id
                    )
                identity.lapses_at = None
                set_groups(identity, ())


def ownerless() -> QuerySet[Tenant]:
    return Tenant.objects.filter(removed=False).exclude(memberships__role=Membership.Role.OWNER)


def flag_if_ownerless(tenant: Tenant) -> None:
    if ownerless().filter(pk=tenant.pk).exists():
        audit.log("tenant.ownerless", tenant, "It has no owner left. Name a new one.", actor=None)


def _tenant_role(tenant: Tenant, groups: Collection[str]) -> str:
    return _best(Membership.Role.values, TenantSpec.of(tenant).groups, groups)


def _best(ranked: list[str], roles: Mapping[str, str], groups: Collection[str]) -> str:
    given = {roles.get(group) for group in groups}
    return next((role for role in ranked if role in given), "")
