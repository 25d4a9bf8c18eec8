"""Rejects pool changes that a Cray system would refuse or stall on, and warns of disruptive ones."""

from core import hostlist
from core.changes import Change, Draft
from core.errors import Invalid
from core.text import brief, counted
from nodes.models import Pool
from nodes.platforms import Resize
from platforms.cray.discovery import APPLICATION, COMPUTE
from platforms.cray.groups import EXCLUSIVE, PARKED
from platforms.cray.layout import TAPMS_ONLY, Layout, layout_of, plain_label
from platforms.cray.releases import RELEASES
from platforms.cray.specs import CrayPoolSpec, HsmSpec
from platforms.cray.tenant_object import fields_of, types_in

RESERVED_LABELS = {PARKED, "labels"}  # /groups/labels is HSM's endpoint for listing labels
LONGEST_NAMESPACE = 63
FIXED = "This can't change. Remove the pool, and ask for another."


def review_pool(change: Change[Pool], resize: Resize, draft: Draft) -> None:
    pool, layout = change.record, layout_of(change.record)
    if change.after:
        _check_names(change, layout)
        _check_nodes(pool, resize, (COMPUTE, APPLICATION) if layout else (COMPUTE, APPLICATION, ""))
    if layout and not change.before:
        _check_whole(pool, layout, resize)
    if layout:
        _describe_tenant(change, layout, draft)
        _describe_power(change, layout, resize, draft)
    elif not change.before:
        _describe_group(pool, change, draft)


def labels_of(pool: Pool) -> set[str]:
    layout = layout_of(pool)
    return set(layout.labels.values()) if layout else {plain_label(pool.spec)}


def _check_names(change: Change[Pool], layout: Layout | None) -> None:
    pool = change.record
    if not layout and (idle := [name for name in TAPMS_ONLY if name in pool.spec]):
        raise Invalid({name: ["This is for pools that TAPMS manages."] for name in idle})
    if layout:
        made_by_us = pool.target.linked("tapms").resources.filter(type="Namespace")
        if taken := made_by_us.filter(key__in=[layout.name, *layout.namespaces]).first():
            raise Invalid({"namespaces": [f"The namespace {taken.key} is taken."]})
    if change.before:
        _check_unmoved(change, layout)
    else:
        _check_unclaimed(pool, layout)
    if layout and not (
        CrayPoolSpec.of(pool).adopt and layout.object_name in pool.target.fact("tapms-tenants", {})
    ):
        _check_shape(change, layout)


def _check_unmoved(change: Change[Pool], layout: Layout | None) -> None:
    old = layout_of(change.record, change.before)
    if old and layout:
        moved = {
            "tapms_name": old.name != layout.name,
            "tapms_object": old.name == layout.name and old.key != layout.key,
            "group": old.labels["compute"] != layout.labels["compute"],
            "login_group": change.alters("login_group"),
        }
    else:
        relabelled = plain_label(change.before or {}) != plain_label(change.record.spec)
        moved = {"plain_group": old != layout, "group": relabelled}
    if fields := [name for name, differs in moved.items() if differs]:
        raise Invalid({name: [FIXED] for name in fields})


def _check_shape(change: Change[Pool], layout: Layout) -> None:
    """TAPMS splits names at hyphens. It accepts an extra hyphen, but then stalls or confuses tenants."""
    if not change.before and layout.name.count("-") > 1:
        hint = layout.name.split("-", 1)[1].replace("-", "")
        raise Invalid(
            {
                "tapms_name": [
                    f"TAPMS can't manage {layout.name}. Give a name without hyphens, such as {hint}."
                ]
            }
        )
    for child in set(layout.children) - set((change.before or {}).get("namespaces", ())):
        if "-" in child:
            raise Invalid({"namespaces": [f"TAPMS can't manage {child}. Give names without hyphens."]})
        if len(layout.namespace(child)) > LONGEST_NAMESPACE:
            raise Invalid(
                {"namespaces": [f"{layout.namespace(child)} has more than {LONGEST_NAMESPACE} characters."]}
            )


def _check_unclaimed(pool: Pool, layout: Layout | None) -> None:
    target, adopting, labels = pool.target, CrayPoolSpec.of(pool).adopt, labels_of(pool)
    others = list(target.pools.exclude(pk=pool.pk))
    if layout:
        strangers = {
            name
            for object_name, spec in target.fact("tapms-tenants", {}).items()
            if not (adopting and object_name == layout.object_name)
            for name in (object_name, spec["tenantname"])
        }
        ours = {
            name for other in filter(None, map(layout_of, others)) for name in (other.name, other.object_name)
        }
        if {layout.name, layout.object_name} & (strangers | ours):
            raise Invalid(
                {"tapms_name": [f"{target.name} already has a tenant {layout.name}. Choose another name."]}
            )
    taken = RESERVED_LABELS.union(*map(labels_of, others))
    taken |= {
        label
        for label, group in target.fact("groups", {}).items()
        if not adopting or (layout and layout.object_name not in group["tags"])
    }
    if clashing := labels & taken:
        raise Invalid({"group": [f"HSM already has a group {min(clashing)}. Choose another label."]})


def _check_nodes(pool: Pool, resize: Resize, roles: tuple[str, ...]) -> None:
    """Adoption and site pools bypass the offer, and HSM accepts any node, so check the nodes here."""
    if unfit := [one.name for one in resize.added if one.role not in roles]:
        raise Invalid(
            {"nodes": [f"Only compute and application nodes can be in a pool, not {brief(unfit)}."]}
        )
    if not CrayPoolSpec.of(pool).adopt and (held := [one.name for one in resize.added if one.reserved]):
        raise Invalid({"nodes": [f"Another exclusive HSM group holds {brief(held)}."]})


def _check_whole(pool: Pool, layout: Layout, resize: Resize) -> None:
    """An adoption must include all the tenant's nodes, or the rest would be removed without a drain."""
    found = pool.target.fact("tapms-tenants", {}).get(layout.object_name, {})
    if left_out := types_in(fields_of(found)).keys() - {one.name for one in resize.added}:
        raise Invalid(
            {"nodes": [f"{layout.name} also has {brief(left_out)}. Adopt it whole, then shrink it."]}
        )


def _describe_group(pool: Pool, change: Change[Pool], draft: Draft) -> None:
    label = plain_label(pool.spec)
    if (found := pool.target.fact("groups", {}).get(label)) and found["exclusive"] != EXCLUSIVE:
        draft.warn(
            change,
            f"HSM lets TAPMS tenants share the nodes of {label}, and can't change that.",
        )


def _describe_tenant(change: Change[Pool], layout: Layout, draft: Draft) -> None:
    if change.remove:
        namespaces = ", ".join([layout.name, *layout.namespaces])
        losses = (
            f"the namespaces {namespaces} with all that they hold, such as Slurm's accounting database",
            f"the HSM group {' and '.join(sorted(set(layout.labels.values())))}",
            f"the Keycloak group {layout.keycloak_group}",
            "any HSM partition and Vault keys that it has",
        )
        draft.danger(change, f"Deletes the TAPMS tenant {layout.name}, and with it: {'; '.join(losses)}.")
        return
    old = layout_of(change.record, change.before) if change.before else None
    found = {} if old else change.record.target.fact("tapms-tenants", {}).get(layout.object_name, {})
    had = old.children if old else found.get("childnamespaces") or []
    if lost := [layout.namespace(child) for child in had if child not in layout.children]:
        draft.danger(change, f"Deletes the namespace {', '.join(lost)}, with all that it holds.")


def _describe_power(change: Change[Pool], layout: Layout, resize: Resize, draft: Draft) -> None:
    target = change.record.target
    if change.remove or not RELEASES[HsmSpec.of(target).csm].powers_off:
        return
    moving = {one.name for one in resize.added + resize.dropped}
    if not change.before and (found := target.fact("tapms-tenants", {}).get(layout.object_name)):
        moving ^= types_in(fields_of(found)).keys()
    if moving:
        amount = counted(len(moving), "node")
        draft.danger(
            change, f"TAPMS of CSM {HsmSpec.of(target).csm} powers off {amount}: {hostlist.fold(moving)}."
        )
