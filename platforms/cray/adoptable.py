"""What the last survey found on a Cray system that could be adopted."""

from contextlib import suppress

from core import hostlist
from core.specs import Values
from platforms.cray.adoption import Adoption
from platforms.cray.discovery import APPLICATION, COMPUTE
from platforms.cray.layout import layout_of
from platforms.cray.review import labels_of
from platforms.cray.slurm.adoption import add_found_clusters
from sync.models import Target


def adoptable(target: Target) -> dict[str, list[Values]]:
    found, ours = {}, Adoption(target)
    tenants, labels = ours.fact("tapms-tenants"), set[str]().union(*map(labels_of, ours.pools))
    names = {layout.name for layout in map(layout_of, ours.pools) if layout}
    for object_name, spec in tenants.items():
        if spec["tenantname"] not in names:
            with suppress(ValueError):
                adoption = ours.afresh()
                pool = adoption.add_tenant(object_name, spec)
                add_found_clusters(adoption, pool)
                found[f"TAPMS tenant {spec['tenantname']}"] = adoption.specs
    for pool in ours.pools:
        with suppress(ValueError):
            adoption = ours.afresh()
            add_found_clusters(adoption, pool)
            if adoption.specs:
                found[f"What runs in the pool {pool.key}"] = adoption.specs
    for label, group in ours.fact("groups").items():
        if label in labels or not tenants.keys().isdisjoint(group["tags"]):
            continue
        if (members := hostlist.expand(group["nodes"])) and ours.once(_usable).issuperset(members):
            adoption = ours.afresh()
            adoption.add_group(label, members)
            found[f"HSM group {label}"] = adoption.specs
    return found


def _usable(target: Target) -> set[str]:
    return set(target.sightings.filter(role__in=(COMPUTE, APPLICATION)).values_list("name", flat=True))
