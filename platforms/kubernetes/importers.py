"""Turns Ansible inventories, Stakater Tenants and already confined namespaces into specs."""

import re
from collections import defaultdict

from approvals import importing
from core.models import Record
from core.specs import Values
from platforms.kubernetes import ansible, labels, manifests, policy, stakater
from platforms.kubernetes.client.terms import Object
from platforms.kubernetes.namespaces import RESERVED
from platforms.kubernetes.workloads import Workloads
from sync.models import Target

NAME = re.compile(r"(?=.{1,30}$)[a-z][a-z0-9]*(-[a-z0-9]+)*")


def _stored(kind: str, key: str) -> Values:
    return (
        Record.objects.filter(kind=kind, key=key, removed=False).values_list("spec", flat=True).first() or {}
    )


def read_inventory(data: bytes, target: Target | None, options: dict[str, str]) -> importing.Imported:
    """Listed hosts get exactly the file's labels. Other hosts keep theirs."""
    assert target is not None
    name = f"inventory-{target.name}"
    before = _stored(labels.KIND, name).get("hosts", {})
    after = before | {node: host.labels for node, host in ansible.read(data).items()}
    hosts = {node: own for node, own in after.items() if own}
    if not hosts and not before:
        raise ValueError("No host in the inventory has k8s_labels.")
    return importing.Imported([{"kind": labels.KIND, "name": name, "target": target.name, "hosts": hosts}])


class StakaterReader(manifests.ManifestReader):
    groups = (stakater.GROUP,)

    def read_objects(self, objects: list[Object], target: Target | None) -> list[Values]:
        target = importing.sole_target(("kubernetes",), target.name if target else "")
        existing, specs = Workloads(target).namespaces, []
        for document in objects:
            if document.get("kind") == "Quota":  # not imported: the Tenant refers to it by name
                continue
            tenant = stakater.read(document)
            adopt = not existing.keys().isdisjoint(tenant.namespaces)
            if tenant.unread and not adopt:
                raise ValueError(
                    f"The Tenant {tenant.name} would lose {', '.join(tenant.unread)}. Take that out, or "
                    "apply the Tenant first: one that exists keeps such settings."
                )
            specs += _specs(tenant, target, adopt=adopt)
        return specs


def _specs(tenant: stakater.Manifest, target: Target, *, adopt: bool) -> list[Values]:
    """One pool per node selector, non-exclusive like the annotation. Other namespaces become shared."""
    members = _stored("tenant", tenant.name).get("members", {}) | tenant.users
    specs: list[Values] = [{"kind": "tenant", "name": tenant.name, "members": members}]
    base: Values = {"tenant": tenant.name, "target": target.name}
    base |= {name: value for name, value in (("stakater_quota", tenant.quota), ("adopt", adopt)) if value}
    pools: dict[str, dict[str, stakater.Metadata]] = defaultdict(dict)
    for name, metadata in tenant.namespaces.items():
        selectors = [
            metadata["annotations"].pop(key, "") for key in (policy.STOCK_SELECTOR, policy.OPENSHIFT_SELECTOR)
        ]
        if selector := next(filter(None, selectors), ""):
            pools[str(selector)][name] = metadata
        elif name.startswith(f"{tenant.name}-"):
            specs.append(
                {"kind": "namespace", "name": name.removeprefix(f"{tenant.name}-"), **base, **metadata}
            )
        else:
            raise ValueError(f"The namespace {name} needs a node selector, or the tenant's name in front.")
    for number, (selector, namespaces) in enumerate(pools.items(), start=1):
        value = selector.rpartition("=")[2]
        pool = {"kind": "pool", "name": value if NAME.fullmatch(value) else f"pool-{number}", **base}
        specs.append(pool | {"selector": selector, "exclusive": False} | _listing(tenant.name, namespaces))
    return specs


def _listing(tenant: str, namespaces: dict[str, stakater.Metadata]) -> Values:
    listing: Values = {"namespaces": [], "other_namespaces": [], "per_namespace": {}}
    for name, metadata in namespaces.items():
        short = name.removeprefix(f"{tenant}-")
        listing["other_namespaces" if short == name else "namespaces"].append(short)
        if any(metadata.values()):
            listing["per_namespace"][short] = metadata
    return {field: value for field, value in listing.items() if value}


def adoptable(target: Target) -> dict[str, list[Values]]:
    """Namespaces confined by hand. The tenant comes from Stakater's label, or else the name's prefix."""
    tenants: dict[str, dict[str, stakater.Metadata]] = defaultdict(dict)
    for name, found in sorted(Workloads(target).namespaces.items()):
        if "selector" in found and "tenant_id" not in found and not RESERVED.search(name):
            metadata = {"labels": {}, "annotations": {policy.STOCK_SELECTOR: found["selector"]}}
            tenants[found.get("stakater") or name.partition("-")[0]][name] = metadata
    return {
        f"Namespaces of {tenant}: {', '.join(own)}": _specs(
            stakater.Manifest(tenant, "", own), target, adopt=True
        )
        for tenant, own in tenants.items()
    }


INVENTORY = importing.Importer(
    "inventory", "Ansible inventory (INI or YAML)", read_inventory, ("kubernetes",)
)
