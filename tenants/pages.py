from collections.abc import Iterable

from django.urls import path

from core import pages
from core.models import Record, User
from core.pages import Context, Link
from core.specs import Values
from core.views import excerpt
from tenants import access, quotas, views
from tenants.models import Membership, Tenant
from tenants.records import record_kinds

urlpatterns = [
    path("account/tokens/", views.own_tokens, name="tokens"),
    path("account/tokens/<int:pk>/revoke/", views.revoke, name="revoke"),
]
links = [Link("API tokens", "tokens", "You")]


def quota_meters(tenants: Iterable[Record]) -> Context | None:
    by_id = {tenant.pk: tenant for tenant in tenants}
    meters = {
        by_id[pk]: [
            (label, used[name], by_id[pk].spec.get("quota", {}).get(name))
            for name, label in quotas.LIMITS.items()
        ]
        for pk, used in quotas.usage(by_id).items()
    }
    return {"tenants": meters} if meters else None


@pages.panel("tenants/quota.html", "tenant", order=10, side=True)
def quota(tenant: Tenant, user: User) -> Context | None:
    return quota_meters([tenant])


@pages.panel("tenants/quota.html", "home", order=10, side=True)
def own_quotas(_: None, user: User) -> Context | None:
    return quota_meters(
        Tenant.objects.filter(pk__in=access.memberships(user).values("tenant")).order_by("name")
    )


@pages.panel("tenants/quota.html", "pool form", order=10, side=True)
def quota_left(values: Values, user: User) -> Context | None:
    return quota_meters(access.visible(user, Tenant.objects.filter(name=str(values.get("tenant")))))


@pages.panel("tenants/holdings.html", "tenant", order=20)
def holdings(tenant: Tenant, user: User) -> Context:
    excerpts = records_of_each_kind(user, tenant=tenant.name)
    return {"tenant": tenant, "excerpts": excerpts, "may_ask": access.may_act(user, tenant.pk)}


def records_of_each_kind(user: User, **params: str) -> list[Context]:
    owned = [kind for kind in record_kinds() if "tenant" in kind.spec().fields]
    hidden = ("updated_at", "starts", *params)
    found = (
        excerpt(kind.plural, user, 10, hidden, **params) for kind in sorted(owned, key=lambda k: k.order)
    )
    return list(filter(None, found))


@pages.panel("tenants/members.html", "tenant", order=30)
def members(tenant: Tenant, user: User) -> Context:
    may_remove = access.may_act(user, tenant.pk, (Membership.Role.OWNER,))
    return {"tenant": tenant, "members": access.members(tenant), "may_remove": may_remove}
