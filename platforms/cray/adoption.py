"""Builds specs that adopt existing Tenants and HSM groups without changing them."""

import re
from collections.abc import Callable
from copy import copy
from itertools import count
from typing import Any, Self, TypeVar

from core import hostlist
from core.specs import Values
from nodes.models import Pool
from platforms.cray import xnames
from platforms.cray.layout import CHILDREN, layout_of
from platforms.cray.review import labels_of
from platforms.cray.specs import CrayPoolSpec, HsmSpec
from platforms.cray.tenant_object import TYPES
from platforms.kubernetes.client.terms import Object
from sync.models import Target
from tenants.models import Tenant

T = TypeVar("T")


class Adoption:
    """Gathers the specs of one request. Its methods raise ValueError for what no spec can describe."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.specs: list[Values] = []
        self.pools = [pool for pool in target.pools.all() if not pool.removed]  # `_add` adds adopted pools
        self._read: dict[object, Any] = {}

    def afresh(self) -> Self:
        """A copy with no specs, for another request. It shares the cache of reads."""
        other = copy(self)
        other.specs, other.pools = [], list(self.pools)
        return other

    def once(self, read: Callable[..., T], *arguments: object) -> T:
        """Call `read(target, *arguments)`, caching the result."""
        if (read, arguments) not in self._read:
            self._read[read, arguments] = read(self.target, *arguments)
        return self._read[read, arguments]

    def fact(self, name: str) -> Values:
        return self.once(Target.fact, name) or {}

    def pool_of(self, tenantname: str) -> Pool | None:
        return next((p for p in self.pools if (layout := layout_of(p)) and layout.name == tenantname), None)

    def add_tenant(self, object_name: str, spec: Object) -> Pool:
        if not HsmSpec.of(self.target).tapms:
            raise ValueError(f"{self.target.name} has no TAPMS cluster, so it can have no Tenants.")
        name, prefix = spec["tenantname"], f"{HsmSpec.of(self.target).tapms_prefix}-"
        if not name.startswith(prefix):
            raise ValueError(
                f"The tenantname {name} does not start with {prefix}, as {self.target.name} wants."
            )
        entries = spec["tenantresources"] or []
        labels = {entry["type"]: entry.get("hsmgrouplabel") for entry in entries}
        if not labels or len(labels) < len(entries) or labels.keys() - TYPES or not all(labels.values()):
            raise ValueError(
                f"{name} must have at most one compute and one application entry, each with an hsmgrouplabel."
            )
        short, label = name.removeprefix(prefix), labels.get("compute") or labels["application"]
        fields = {
            "nodes": hostlist.fold(xnames.normalise(xname) for entry in entries for xname in entry["xnames"]),
            "group": label,
            "login_group": unless(labels.get("application"), label),
            "namespaces": unless(spec["childnamespaces"], CHILDREN),
            "tapms_object": unless(object_name, name),
        }
        existing = self.pool_of(name)
        tenant = existing.spec.get("tenant") if existing else tenant_name(short)
        return self._add(tenant, fields | {"tapms_name": unless(short, tenant)}, existing)

    def add_group(self, label: str, members: list[str]) -> Pool:
        existing = next((pool for pool in self.pools if label in labels_of(pool)), None)
        if existing and layout_of(existing):  # its Tenant already defines the group
            return existing
        tenants = self.fact("tapms-tenants")
        for tag in self.fact("groups").get(label, {}).get("tags", ()):
            if tag in tenants:
                return self.add_tenant(tag, tenants[tag])
        fields: Values = {"nodes": hostlist.fold(map(xnames.normalise, members)), "group": label}
        fields["plain_group"] = True if HsmSpec.of(self.target).tapms else None
        return self._add(existing.spec.get("tenant") if existing else tenant_name(label), fields, existing)

    def _add(self, tenant: str | None, fields: Values, existing: Pool | None) -> Pool:
        if tenant and not Tenant.objects.filter(kind="tenant", name=tenant).exists():
            founding = {"kind": "tenant", "name": tenant}
            self.specs += [] if founding in self.specs else [founding]
        name = CrayPoolSpec.of(existing).name if existing else self._free_name(tenant)
        spec = {"tenant": tenant, "name": name, "target": self.target.name, "adopt": True, **fields}
        spec = {field: value for field, value in spec.items() if value is not None}
        self.specs.append({"kind": "pool", **spec})
        self.pools.insert(0, Pool(pk=existing.pk if existing else None, target=self.target, spec=spec))
        return self.pools[0]

    def _free_name(self, tenant: str | None) -> str:
        taken = set(Pool.objects.filter(tenant__name=tenant).values_list("name", flat=True))
        taken |= {
            CrayPoolSpec.of(pool).name
            for pool in self.pools
            if CrayPoolSpec.of(pool).tenant == (tenant or "")
        }
        return next(name for n in count(1) if (name := "hpc" if n == 1 else f"hpc-{n}") not in taken)


def unless(value: object, default: object) -> object:
    return None if value == default else value


def tenant_name(text: str) -> str:
    name = "-".join(re.findall(r"[a-z0-9]+", text))
    return (name if name[:1].isalpha() else f"team-{name}")[:30].rstrip("-")
