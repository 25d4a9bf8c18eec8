"""What a pool wants where TAPMS runs: a Tenant, between two proofs from HSM."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from core.models import Record
from core.text import brief, counted
from core.wants import Want, ref
from nodes.models import Pool
from nodes.platforms import Member, Members
from platforms.cray.discovery import APPLICATION
from platforms.cray.layout import Layout
from platforms.cray.proofs import GroupProof, LabelGuard
from platforms.cray.releases import RELEASES
from platforms.cray.specs import CrayPoolSpec, HsmSpec
from platforms.cray.tenant_object import TenantObject, entry_fields, fields_of, types_in
from sync.models import Resource
from sync.steps import step

# Given the nodes that would leave a pool now, it returns the step that must come first, if any.
# Until that is confirmed the nodes stay, and so does the Tenant of a removed pool.
Drain = Callable[[Pool, list[Member]], Want | None]


def wanted_by(record: Record, type: str) -> list[Resource]:
    """What the record wanted when it was last rendered."""
    mine = {"contributions__record": record, "contributions__share__isnull": False}
    return list(Resource.objects.filter(type=type, **mine))


def tenant_ref(pool: Pool, layout: Layout) -> str:
    return ref(pool.target.linked("tapms").pk, TenantObject.name, layout.key)


def deployed(pool: Pool, layout: Layout) -> list[str]:
    """The refs that are live when the Tenant is deployed and HSM agrees."""
    groups = [ref(pool.target_id, GroupProof.name, label) for label in layout.labels.values()]
    return [tenant_ref(pool, layout), *groups]


def drain_step(
    pool: Pool, leaving: list[Member], title: str, instructions: str, commands: Sequence[str] = ()
) -> Want:
    """The step's name depends on the nodes, so a confirmation covers only those that the person saw."""
    name = f"drain-{occasion(sorted(member.claim_id for member in leaving))}"
    nodes = f"{counted(len(leaving), 'node')} of {title}: {brief((member.name for member in leaving), 80)}"
    instructions += " They leave the pool when you confirm."
    return step(pool, pool.target_id, name, f"Drain {nodes}", instructions, commands)


def occasion(*facts: object) -> str:
    """A hash for a step's name, so that changed facts make a new step, to be confirmed again."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def _open_drain(pool: Pool, leaving: list[Member], drain: Want | None) -> Want | None:
    if not drain and leaving and pool.expired and RELEASES[HsmSpec.of(pool.target).csm].powers_off:
        why = "The lease has ended, and TAPMS powers off the nodes that leave. Make sure that they are idle."
        drain = drain_step(pool, leaving, pool.key, why)
    return None if drain and Resource.objects.filter(ref=drain.ref, facts__isnull=False).exists() else drain


def render(pool: Pool, layout: Layout, members: Members, drain_first: Drain) -> Iterator[Want]:
    last = next(iter(wanted_by(pool, TenantObject.name)), None)
    sent = types_in(last.wanted) if last else {}
    leaving = [member for member in members.releasing if member.name in sent and not member.evict]
    drain = _open_drain(pool, leaving, drain_first(pool, leaving))
    if drain:
        yield drain
    elif pool.removed:
        if last is None or last.before is not None:  # if we never wrote the Tenant, it has no group
            yield from _removal_proofs(pool, layout, members)
        return
    by_type = defaultdict(list)
    for member in members.held + (leaving if drain else []):
        # A node keeps its type if its role changes in HSM: moving it would be a change that nobody approved.
        type = sent.get(member.name) or ("application" if member.role == APPLICATION else "compute")
        by_type[type].append(member)
    # TAPMS never finishes a tenant with no entries, so one without nodes gets an empty entry.
    yield from _tenant(pool, layout, by_type or {"compute": []})


def _tenant(pool: Pool, layout: Layout, by_type: dict[str, list[Member]]) -> Iterator[Want]:
    version = RELEASES[HsmSpec.of(pool.target).csm].tenant_api
    fields = {"apiVersion": version, "tenantname": layout.name, "childnamespaces": layout.children}
    by_label: dict[str, list[Member]] = defaultdict(list)
    for type, members in sorted(by_type.items(), reverse=True):
        fields |= entry_fields(type, layout.labels[type], [member.name for member in members])
        by_label[layout.labels[type]] += members
    tenant = Want(pool.target.linked("tapms").pk, TenantObject.name, layout.key, fields)
    if CrayPoolSpec.of(pool).adopt:
        found = pool.target.fact("tapms-tenants", {}).get(layout.object_name)
        tenant.adopt, tenant.found = True, fields_of(found) if found else None
    for label in dict.fromkeys(layout.labels.values()):
        xnames = sorted(member.name for member in by_label[label])
        nodes = [member.node_id for member in by_label[label]]
        guard = Want(pool.target_id, LabelGuard.name, label, {"tenant": layout.object_name, "xnames": xnames})
        tenant.after, tenant.nodes = [*tenant.after, guard.ref], [*tenant.nodes, *nodes]
        yield guard
        yield Want(pool.target_id, GroupProof.name, label, {"xnames": xnames}, [tenant.ref], nodes)
    yield tenant


def _removal_proofs(pool: Pool, layout: Layout, members: Members) -> Iterator[Want]:
    """For a removed pool: the nodes are free only once the tenant's HSM groups are gone."""
    fields = {"tenant": layout.object_name, "removed": True}
    nodes = [member.node_id for member in members.releasing]
    for guard in wanted_by(pool, LabelGuard.name):
        if not (guard.facts or {}).get("gone"):
            yield Want(pool.target_id, guard.type, guard.key, fields, [tenant_ref(pool, layout)], nodes)
