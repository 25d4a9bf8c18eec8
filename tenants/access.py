"""Who may see and ask for what. Every query for tenants' records goes through `visible`."""

from django.db.models import QuerySet

from core.bulk import Rows
from core.errors import Forbidden
from core.models import User
from tenants.models import Membership, Tenant

Role = Membership.Role
ASKERS = (Role.OWNER, Role.MEMBER)


def memberships(user: User) -> QuerySet[Membership]:
    own = Membership.objects.filter(username=user.username)
    if not user.is_active:
        return own.none()
    return own.filter(tenant=user.only_tenant_id) if user.only_tenant_id else own


def visible(user: User, queryset: Rows, path: str = "tenant") -> Rows:
    """The rows that `user` may see. `path` leads from a row to its tenant."""
    if user.is_approver:
        return queryset
    return queryset.filter(**{f"{path}__in": memberships(user).values("tenant")})


def may_act(user: User, tenant_id: int | None, roles: tuple[str, ...] = ASKERS) -> bool:
    """Whether `user` may act for a tenant. None means the site, for which only admins may act."""
    if tenant_id is None:
        return user.is_admin
    return user.is_approver or memberships(user).filter(tenant=tenant_id, role__in=roles).exists()


def members(tenant: Tenant) -> dict[str, str]:
    """Each person's highest role in a tenant."""
    rows = tenant.memberships.order_by("username").values_list("username", "role")
    return dict(sorted(sorted(rows, key=lambda row: -Role.values.index(row[1])), key=lambda row: row[0]))


def require_admin(user: User) -> None:
    if not user.is_admin:
        raise Forbidden("Only an admin may do this.")


def require_approver(user: User) -> None:
    if not user.is_approver:
        raise Forbidden("Only an approver or an admin may do this.")
