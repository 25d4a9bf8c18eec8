"""Limits on a tenant's nodes and GPUs. Each kind reports its own usage."""

from collections import Counter
from collections.abc import Collection

from tenants.models import Tenant
from tenants.records import record_kinds

LIMITS = {"nodes": "nodes", "gpus": "GPUs"}


def usage(tenant_ids: Collection[int]) -> dict[int, Counter[str]]:
    totals: dict[int, Counter[str]] = {tenant_id: Counter() for tenant_id in tenant_ids}
    for kind in record_kinds():
        for tenant_id, used in kind.usage(tenant_ids).items():
            totals[tenant_id] += used
    return totals


def overruns(tenant: Tenant, used: Counter[str]) -> dict[str, str]:
    """A message for each limit that `used` exceeds."""
    return {
        name: f"{tenant.name} would hold {used[name]:,} {LIMITS[name]}, and its quota is {limit:,}."
        for name, limit in tenant.spec.get("quota", {}).items()
        if used[name] > limit
    }


def summary(tenant: Tenant, used: Counter[str]) -> str:
    quota = tenant.spec.get("quota", {})
    return ", ".join(
        f"{used[name]:,} of {quota[name]:,} {label}"
        if name in quota
        else f"{used[name]:,} {label} (no limit)"
        for name, label in LIMITS.items()
    )
