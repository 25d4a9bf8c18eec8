"""Manual actions on stuck moves. Each is written to the audit log."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.utils import timezone

from approvals import actions
from approvals.models import Request
from capacity import moves, transfers
from capacity.models import Move
from core import audit
from core.errors import Conflict
from core.models import Site, User
from core.text import brief
from nodes.models import Claim, Pool
from sync import actions as syncing
from sync.follow_ups import follow_up
from sync.models import Target
from sync.rendering import render
from tenants import access

Stage = Move.Stage


@contextmanager
def _acting(ids: Collection[int], what: str, reason: str, actor: User) -> Iterator[list[Move]]:
    with Site.lock():
        found = list(
            moves.OPEN.filter(pk__in=ids)
            .exclude(claim=None)
            .prefetch_related("node", "pool__target", "source")
        )
        if not found or len(found) < len(set(ids)):
            raise Conflict("Only a move that is under way can be acted on.")
        for pool in {move.pool for move in found}:
            names = brief(move.node.name for move in found if move.pool == pool)
            audit.log(f"move.{what}", pool, f"{names}. {reason}".strip(), actor=actor)
        yield found
        follow_up()


def confirm(ids: Collection[int], *, actor: User) -> None:
    """Say that these nodes are installed. They are handed over once they are seen ready."""
    access.require_approver(actor)
    with _acting(ids, "confirmed", "", actor) as found:
        if any(move.stage != Stage.PROVISIONING for move in found):
            raise Conflict("Only a node that is being re-provisioned can be confirmed.")
        render(moves.enter(found, Stage.ARRIVING))


def retry(ids: Collection[int], *, actor: User) -> None:
    """Retry failed writes, check the targets now, and announce the re-provisioning again."""
    access.require_approver(actor)
    with _acting(ids, "retried", "", actor) as found:
        targets = Target.objects.filter(sightings__node__moves__in=ids).distinct()
        for record in {*targets, *(pool for move in found for pool in (move.source, move.pool) if pool)}:
            syncing.retry(record, actor=actor)
        render(moves.enter([move for move in found if move.stage in Move.IN_TRANSIT], Stage.PROVISIONING))


def force(ids: Collection[int], reason: str, *, actor: User) -> None:
    """Advance the moves without waiting for a target to show that the node has left, or is ready."""
    access.require_admin(actor)
    with _acting(ids, "forced", reason, actor) as found:
        leaving = [move for move in found if move.stage in Move.LEAVING]
        left = Claim.objects.filter(state=Claim.State.RELEASING, node__in=[move.node_id for move in leaving])
        sources = set(Pool.objects.filter(claims__in=left))
        left.update(state=Claim.State.ENDED, ends=timezone.now())
        for pool in sources:
            audit.log(
                "move.forced", pool, f"Nodes were taken without waiting for them. {reason}", actor=actor
            )
        installing = [move for move in leaving if move.reprovision]
        arrived = [move for move in found if not (move.stage in Move.LEAVING and move.reprovision)]
        touched = moves.enter(installing, Stage.PROVISIONING) | moves.enter(arrived, Stage.DONE)
        render(touched | {pool.pk for pool in sources})


def turn_back(ids: Collection[int], *, actor: User) -> Request:
    """File a request that returns the nodes to their source pools, unless those are removed or expired."""
    access.require_approver(actor)
    with _acting(ids, "turning_back", "", actor) as found:
        seen = moves.sightings_of(move.node_id for move in found)
        changes: dict[Pool, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for move in found:
            changes[move.pool][1].append(seen[move.node_id][move.pool.target_id].name)
            if (source := move.source) and not (source.removed or source.expired):
                changes[source][0].append(seen[move.node_id][source.target_id].name)
        specs = [transfers.resized(pool, gained, lost) for pool, (gained, lost) in changes.items()]
        return actions.file(specs, f"Turn back {brief(move.node.name for move in found)}.", actor=actor)
