"""Plan notes and quota checks for a change to a pool."""

from collections import Counter
from datetime import timedelta

from django.db.models import Min
from django.utils import timezone

from core import bulk
from core.changes import Change, Draft, Size
from core.errors import Invalid
from core.registry import hooks
from core.text import brief, counted, stamp
from nodes import spans
from nodes.hooks import NodeHooks
from nodes.models import Claim, Pool
from nodes.needs import hardware
from nodes.platforms import Resize, platform
from nodes.specs import PoolSpec
from tenants import access, quotas

MANY_NODES = 10


def describe(change: Change[Pool], resize: Resize, draft: Draft) -> None:
    pool = change.record
    _measure(change, resize)
    if resize.added:
        _describe_added(change, resize, draft)
    if resize.dropped:
        _describe_dropped(change, resize, draft)
    if not change.remove and (change.alters("starts") or change.alters("ends")):
        draft.say(change, _lease(pool))
    for review in (*hooks.of(NodeHooks.review_resize), platform(pool.target.type).review_pool):
        review(change, resize, draft)


def _measure(change: Change[Pool], resize: Resize) -> None:
    """Set the size that approval rules use. Days count from the first hand-over, so renewals add up."""
    pool, nodes = change.record, [*resize.kept, *resize.added]
    first = pool.claims.exclude(state=Claim.State.BOOKED).aggregate(first=Min("starts"))["first"]
    starts = first or spans.ahead(pool, timezone.now()).starts
    gpus = sum(sighting.node.gpus for sighting in nodes)
    change.size = Size(len(nodes), gpus, days=(pool.until - starts) / timedelta(days=1))


def _describe_added(change: Change[Pool], resize: Resize, draft: Draft) -> None:
    pool, added = change.record, resize.added
    sorts = Counter(hardware(sighting.node) for sighting in added)
    draft.decide([change.key, sorted(sorts.items())])
    described = "; ".join(f"{count:,} with {sort}" for sort, count in sorts.most_common(5))
    names = brief(sighting.name for sighting in added)
    amount = counted(len(added), "node")
    draft.say(change, f"{pool.key} gets {amount} on {pool.target.name}: {names} ({described}).")
    if PoolSpec.of(pool).placement:
        racks = {sighting.node.rack for sighting in (*resize.kept, *added)} - {""}
        draft.say(
            change, f"Its nodes are in {counted(len(racks), 'rack')}: {brief(racks) or 'none is known'}."
        )
    if pool.started:
        others = Claim.objects.filter(state__in=Claim.OCCUPYING).exclude(pool=pool)
        holders = dict(
            bulk.among(others.values_list("node", "tenant_name"), "node", [s.node_id for s in added])
        )
        if late := brief(sighting.name for sighting in added if sighting.node_id in holders):
            draft.say(change, f"Another pool is still on {late}. They are handed over once it has left.")
        if set(holders.values()) - {change.tenant_name}:
            draft.require_person(change, "It takes another tenant's nodes.")


def _describe_dropped(change: Change[Pool], resize: Resize, draft: Draft) -> None:
    pool, names = change.record, sorted(sighting.name for sighting in resize.dropped)
    draft.decide([change.key, names])
    many = len(names) >= MANY_NODES and len(names) > len(resize.kept) / 2
    if pool.started:
        note = draft.danger if many or not (resize.kept or resize.added) else draft.warn
        note(change, f"{pool.key} gives back {counted(len(names), 'node')}: {brief(names)}.")
    else:
        draft.warn(
            change, f"{pool.key} gives up its booking of {counted(len(names), 'node')}: {brief(names)}."
        )
    is_member = access.memberships(draft.requester).filter(tenant=change.tenant, role__in=access.ASKERS)
    if not is_member.exists() or {other.tenant_name for other in draft.changes} != {change.tenant_name}:
        draft.require_person(change, "It takes another tenant's nodes.")


def _lease(pool: Pool) -> str:
    start = f"Nothing is done on {pool.target.name} before {stamp(pool.starts)}. " if pool.starts else ""
    end = f"At {stamp(pool.ends)} the nodes go back, and the data stays." if pool.ends else "It has no end."
    return end if pool.started else start + end


def check_quotas(changes: list[Change[Pool]], before: dict[int, spans.Load], draft: Draft) -> None:
    """Check quotas now and at every future change. A tenant over quota keeps what it has, but can't grow."""
    if not before:
        return
    now = next(iter(before.values())).now
    after, most = spans.loads(before, now), quotas.usage(before)
    for change in {change.tenant_name: change for change in changes}.values():
        if not (tenant := change.tenant):
            continue
        old, new = before[tenant.pk], after[tenant.pk]
        besides_pools = most[tenant.pk] - new.peak()
        for moment in sorted({*old.turns(), *new.turns()}):
            used, growth = new.at(moment) + besides_pools, new.at(moment) - old.at(moment)
            if overruns := [text for name, text in quotas.overruns(tenant, used).items() if growth[name]]:
                lead = "" if moment == now else f"From {stamp(moment)}, "
                with change.blamed():
                    field = "nodes" if "nodes" in change.record.spec else "count"
                    raise Invalid({field: [lead + text for text in overruns]})
        draft.say(change, f"Quota of {tenant.name} afterwards: {quotas.summary(tenant, most[tenant.pk])}.")
