"""When a node goes out of service: warn the pools that have it, and find an equivalent replacement."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import F
from django.utils import timezone

from approvals import actions
from approvals.models import Request
from capacity import transfers
from core import audit, bulk
from core.changes import Change, Draft
from core.errors import Conflict, Invalid
from core.models import User
from core.text import brief
from nodes import needs, spans
from nodes.availability import Availability, Candidate, candidates
from nodes.models import Claim, Pool
from nodes.platforms import Members, platform
from nodes.specs import PoolSpec
from sync.hooks import EngineHooks

CLAIMED = Claim.objects.filter(state__in=Claim.WANTED, node__sightings__target=F("pool__target"))


class Maintenance(EngineHooks):
    def review(self, kind: str, changes: list[Change], draft: Draft) -> None:
        if kind == "node":
            _warn_holders(changes, draft)


def _warn_holders(changes: list[Change], draft: Draft) -> None:
    broken = {
        c.record.pk: c for c in changes if c.alters("maintenance") and (c.after or {}).get("maintenance")
    }
    affected: dict[int, dict[str, Change]] = defaultdict(dict)
    for pool_id, node_id, name in bulk.among(
        CLAIMED.values_list("pool", "node", "node__sightings__name"), "node", broken
    ):
        affected[pool_id][name] = broken[node_id]
    for pool in Pool.objects.filter(pk__in=affected).order_by("key"):
        names, change = brief(affected[pool.pk]), next(iter(affected[pool.pk].values()))
        verb = "has" if pool.started else "has booked"
        draft.warn(change, f"The pool {pool.key} {verb} {names}, and keeps them until they are replaced.")
        text = f"Out of service: {names}. The pool's page offers replacements."
        audit.log("pool.node_broken", pool, text, actor=draft.requester, url=pool.get_absolute_url())


def replacements(pool: Pool, names: Collection[str]) -> dict[Candidate, Candidate | None]:
    """For each of these nodes, a free one with the same GPUs and role, and no less of anything else."""
    now, sightings = timezone.now(), pool.target.sightings.all()
    availability = Availability(pool.target, spans.ahead(pool, now), now)
    everything, roles = candidates(sightings), dict(sightings.values_list("pk", "role"))
    usable = availability.conditions(needs.NeedsSpec.of({}))
    free = availability.ranked(
        [n for n in everything if not availability.clash(n) and all(c.holds(n) for c in usable)]
    )
    found = {}
    for old in sorted((node for node in everything if node.name in names), key=lambda node: node.name):
        like = {name: getattr(old, name) for name in ("gpus", "gpu_model", "memory_gib", "cpus")}
        like["rack"] = old.rack if PoolSpec.of(pool).placement == "pack" else ""
        wanted = list(
            needs.conditions(
                needs.NeedsSpec.of(pool.spec.get("needs", {}) | {k: v for k, v in like.items() if v})
            )
        )
        fit = (n for n in free if roles[n.pk] == roles[old.pk] and all(c.holds(n) for c in wanted))
        if new := next(fit, None):
            free.remove(new)
        found[old] = new
    return found


def replace(pool: Pool, names: Collection[str], *, actor: User) -> Request:
    """File a request that replaces these nodes of a pool with equivalent ones."""
    if platform(pool.target.type).follows(pool) is not None:
        raise Conflict(f"{pool.target.name} itself decides which nodes {pool.key} has.")
    if not names or not Members(pool).wanted.keys() >= set(names):
        raise Invalid({"node": [f"Name a node that {pool.key} has."]})
    found = replacements(pool, names)
    for old in (old for old, new in found.items() if new is None):
        raise Conflict(f"No node like {old.name} ({needs.hardware(old)}) is free for the pool's whole span.")
    gained = [new.name for new in found.values() if new]
    spec = transfers.resized(pool, gained, names)
    return actions.file([spec], f"Replace {brief(names)} with {brief(gained)}.", actor=actor)
