"""Moves a claimed node to its pool's platform in stages, checking the targets before each next stage."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from capacity import parking
from capacity.models import Move
from core import audit, bulk, hostlist
from core.changes import Change, Draft
from core.models import Record
from core.specs import Values
from core.text import brief, counted
from core.wants import Want
from nodes import claims
from nodes.availability import Availability, candidates
from nodes.hooks import NodeHooks
from nodes.models import Claim, Pool, Sighting
from nodes.platforms import Resize, platform
from sync import steps
from sync.hooks import EngineHooks

Stage = Move.Stage
OPEN = Move.objects.filter(stage__in=Move.OPEN)
Seen = dict[int, dict[int, Sighting]]  # by node id, then by target id


def sightings_of(node_ids: Iterable[int]) -> Seen:
    found: Seen = defaultdict(dict)
    slim = Sighting.objects.defer("labels", "facts", "hardware").order_by("pk")
    for sighting in bulk.among(slim, "node", node_ids):
        found[sighting.node_id][sighting.target_id] = sighting
    return found


def _up(move: Move, seen: Seen) -> bool:
    here = seen[move.node_id].get(move.pool.target_id)
    return here is not None and here.healthy and not here.missing_since


def _running(move: Move, seen: Seen) -> bool:
    target = move.pool.target
    return _up(move, seen) and platform(target.type).runs(seen[move.node_id][target.pk].state)


class Moves(NodeHooks, EngineHooks):
    def review_resize(self, change: Change[Pool], resize: Resize, draft: Draft) -> None:
        _review(change, resize, draft)

    def hold_back(self, due: QuerySet[Claim]) -> tuple[set[int], set[int]]:
        touched = _cancel() | _begin(due)
        return set(OPEN.values_list("claim", flat=True)), touched

    def advance(self) -> set[int]:
        return _progress()

    def render(self, record: Record) -> Iterable[Want]:
        return _steps(record) if isinstance(record, Pool) else ()


def _cancel() -> set[int]:
    """Cancel moves whose claim is gone. Nodes reopen where they were, unless re-provisioning has begun."""
    if not (moves := list(OPEN.filter(claim=None).select_related("node").prefetch_related("pool__target"))):
        return set()
    reopened = [pk for move in moves if move.stage in Move.LEAVING for pk in move.parked]
    return parking.set_parked(reopened, False) | enter(moves, Stage.CANCELLED)


def _begin(due: QuerySet[Claim]) -> set[int]:
    shared = Sighting.objects.filter(node=OuterRef("node")).exclude(target=OuterRef("pool__target"))
    parked = Sighting.objects.filter(node=OuterRef("node"), parked=True)
    fresh = due.filter(Exists(shared) | Exists(parked), ~Exists(parking.HELD), move=None)
    moves: list[Move] = []
    for pool in Pool.objects.filter(pk__in=fresh.values("pool")).order_by("pk"):
        if platform(pool.target.type).follows(pool) is None:  # otherwise the target picked from its own nodes
            moves += _planned(pool, fresh.filter(pool=pool))
    Move.objects.bulk_create(moves)
    return parking.set_parked([pk for move in moves for pk in move.parked], True) | _concerned(moves)


def _planned(pool: Pool, fresh: QuerySet[Claim]) -> Iterator[Move]:
    claim_ids = dict(fresh.values_list("node", "pk"))
    nodes = candidates(bulk.among(pool.target.sightings.order_by("name"), "node", claim_ids))
    seen, availability = sightings_of(claim_ids), Availability.for_pool(pool).of(nodes)
    for node in nodes:
        source, held_on = availability.holders.get(node.node_id, (None, None))
        _, origin = availability.elsewhere.get(node.node_id, (False, None))
        to_park = [
            one.pk
            for target, one in seen[node.node_id].items()
            if target != pool.target_id and not one.parked and (one.offered or target == held_on)
        ]
        if (reprovision := availability.must_move(node)) and not node.parked:
            to_park.append(node.pk)  # otherwise anyone could use it as soon as it comes up
        if reprovision or to_park:
            yield Move(
                node_id=node.node_id,
                claim_id=claim_ids[node.node_id],
                pool=pool,
                source_id=source,
                origin_id=origin,
                stage=Stage.DRAINING if source else Stage.CLOSING,
                reprovision=reprovision,
                parked=to_park,
            )


def _concerned(moves: list[Move]) -> set[int]:
    """The records whose wants depend on these moves."""
    targets = Sighting.objects.filter(parked=True).values_list("target", flat=True).distinct()
    return {move.pool_id for move in moves}.union(bulk.among(targets, "node", [m.node_id for m in moves]))


def _progress() -> set[int]:
    """Advance each move by one stage at most, because the next stage depends on what this one renders."""
    if not OPEN.exists():
        return set()
    if cancelled := _cancel():
        return cancelled
    moves = list(OPEN.select_related("node").prefetch_related("pool__target").order_by("pk"))
    seen = sightings_of(move.node_id for move in moves)
    occupied = set(claims.OCCUPIED.filter(node__in=OPEN.values("node")).values_list("node", flat=True))
    closing = {target for move in moves if move.stage == Stage.CLOSING for target in seen[move.node_id]}
    unsettled = {target: parking.unsettled(target) for target in closing}
    confirmed = {pool: steps.confirmed(pool) for pool in {move.pool for move in moves}}
    entering, went_down = defaultdict(list), []
    for move in moves:
        running = _running(move, seen)
        others = seen[move.node_id].keys() - {move.pool.target_id}
        match move.stage:
            case Stage.DRAINING if move.node_id not in occupied:
                entering[Stage.CLOSING].append(move)
            case Stage.CLOSING if not any(move.node_id in unsettled[target] for target in others):
                entering[Stage.PROVISIONING if move.reprovision else Stage.DONE].append(move)
            case Stage.PROVISIONING if running and move.seen_down:
                entering[Stage.DONE].append(move)
            case Stage.PROVISIONING if _step_name(move) in confirmed[move.pool]:
                entering[Stage.ARRIVING].append(move)
            case Stage.PROVISIONING if not running and not move.seen_down:
                move.seen_down = True
                went_down.append(move)
            case Stage.ARRIVING if _up(move, seen):
                entering[Stage.DONE].append(move)
    bulk.update(went_down, ["seen_down"])
    return set().union(*(enter(group, stage) for stage, group in entering.items()))


def enter(moves: list[Move], stage: Stage) -> set[int]:
    """Set the moves' stage and write the audit events. Returns the ids of the records to render."""
    now, seen, groups = timezone.now(), sightings_of(move.node_id for move in moves), defaultdict(list)
    for move in moves:
        move.stage, move.since = stage, now
        if stage == Stage.PROVISIONING:
            move.announced_at = now
            move.seen_down = not _running(move, seen)
        if move.reprovision:
            groups[move.pool, move.origin_id].append(move)
    bulk.update(moves, ["stage", "since", "announced_at", "seen_down"])
    for (pool, origin_id), group in groups.items():
        nodes = [_identified(move, seen[move.node_id], origin_id) for move in group]
        text = f"{brief(node['name'] for node in nodes)}, on the way to {pool.target.name}: {stage}."
        origin = group[0].origin and group[0].origin.name
        audit.log(
            f"move.{stage}", pool, text, actor=None, origin=origin, target=pool.target.name, nodes=nodes
        )
    return _concerned(moves)


def _identified(move: Move, seen: dict[int, Sighting], origin_id: int | None) -> Values:
    """What the site's tooling needs to find a machine."""
    name, was = (
        getattr(seen.get(pk or 0), "name", move.node.name) for pk in (move.pool.target_id, origin_id)
    )
    return {"move": move.pk, "name": name, "was": was, "uuid": move.node.uuid, "serial": move.node.serial}


def _step_name(move: Move) -> str:
    return f"provision-{move.announced_at:%Y%m%d%H%M%S%f}"


def _steps(pool: Pool) -> Iterator[Want]:
    announced = pool.arrivals.filter(stage=Stage.PROVISIONING).values("announced_at")
    # Keep nodes that have already arrived in the step: changing its text would announce it again.
    moves = list(
        pool.arrivals.filter(announced_at__in=announced).select_related("node", "origin").order_by("pk")
    )
    seen, batches = sightings_of(move.node_id for move in moves), defaultdict(list)
    for move in moves:
        batches[_step_name(move)].append(move)
    for name, batch in batches.items():
        nodes = [_identified(move, seen[move.node_id], move.origin_id) for move in batch]
        new, old = (hostlist.fold(node[side] for node in nodes) for side in ("name", "was"))
        origins = ", ".join(sorted({move.origin.name for move in batch if move.origin})) or "no platform"
        yield steps.step(
            pool,
            pool.target_id,
            name,
            f"Re-provision {counted(len(batch), 'node')} for {pool.target.name}",
            f"{old} left {origins}. Install them with the site's own tooling, so that they join "
            f"{pool.target.name} as {new}. This step ends when {pool.target.name} shows them come up. "
            "Where it shows them as up all along, confirm it once they are installed.",
        )


def _review(change: Change[Pool], resize: Resize, draft: Draft) -> None:
    """Name each node that will be moved: it is part of what the approver decides."""
    pool = change.record
    if not resize.added or platform(pool.target.type).follows(pool) is not None:
        return
    added = {one.pk for one in resize.added}
    booked = pool.target.sightings.filter(node__claims__pool=pool, node__claims__state=Claim.State.BOOKED)
    nodes = [node for node in candidates(booked) if node.pk in added]
    availability = Availability.for_pool(pool).of(nodes)
    if moved := sorted(node.name for node in nodes if availability.must_move(node)):
        draft.decide([change.key, moved])
        draft.warn(
            change,
            f"{counted(len(moved), 'node')} must move from another platform: {brief(moved)}. Each is drained "
            f"and closed there, re-provisioned by the site, and handed over once it is ready on "
            f"{pool.target.name}. What is on its own disks may be lost.",
        )
        draft.require_person(change, "It has nodes re-provisioned.")
    closed = Sighting.objects.filter(
        node__moves__in=pool.arrivals.filter(stage__in=Move.OPEN, reprovision=False)
    )
    names = closed.filter(parked=True).values_list("target__name", flat=True)
    if targets := ", ".join(sorted(set(names))):
        draft.say(change, f"Some of its nodes are offered on {targets} too. They are closed there first.")
