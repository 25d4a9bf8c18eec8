from collections import defaultdict

from core import pages
from core.models import User
from core.pages import Context
from core.specs import Values
from nodes.models import Pool
from platforms.cray.layout import layout_of, plain_label
from platforms.cray.proofs import GroupProof
from platforms.cray.tenant_object import TenantObject
from sync.models import Contribution
from tenants.models import Tenant


def system_views(pools: list[Pool]) -> Context:
    parts = Contribution.objects.filter(record__in=pools, share__isnull=False, resource__facts__isnull=False)
    learnt: dict[tuple[int, str], dict[str, Values]] = defaultdict(dict)
    for pool_id, type, key, facts in parts.values_list(
        "record", "resource__type", "resource__key", "resource__facts"
    ):
        learnt[pool_id, type][key] = facts or {}
    return {
        "views": [
            _view(pool, learnt[pool.pk, TenantObject.name], learnt[pool.pk, GroupProof.name])
            for pool in pools
        ]
    }


def _view(pool: Pool, tenants: dict[str, Values], proofs: dict[str, Values]) -> Context:
    """What the Cray system calls the pool, and has made for it."""
    view: Context = {"pool": pool, "layout": (layout := layout_of(pool))}
    if layout is None:
        return view | {"facts": {"HSM group": plain_label(pool.spec)}}
    made = tenants.get(layout.key, {})
    facts = {
        "TAPMS tenant": layout.name,
        "UUID": made.get("uuid"),
        "HSM group": ", ".join(dict.fromkeys(layout.labels.values())),
        "Keycloak group": layout.keycloak_group,
    }
    differences = [
        (xname, f"{problem} {key}")
        for key, found in proofs.items()
        for fact, problem in (("lacks", "In the pool, but not in"), ("extra", "Not in the pool, but in"))
        for xname in found.get(fact, ())
    ]
    namespaces = {name: name in made.get("namespaces", ()) for name in layout.namespaces}
    return view | {"facts": facts, "namespaces": namespaces, "differences": differences}


@pages.panel("cray/system.html", "pool", order=20)
def of_pool(pool: Pool, user: User) -> Context | None:
    return system_views([pool]) if pool.target.type == "hsm" else None


@pages.panel("cray/system.html", "tenant", order=40)
def of_tenant(tenant: Tenant, user: User) -> Context | None:
    pools = Pool.objects.filter(tenant=tenant, target__type="hsm").select_related("target").order_by("name")
    return system_views(list(pools)) if pools else None
