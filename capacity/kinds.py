"""Ties leases, moves, maintenance and change windows into the engine."""

from approvals import history
from capacity import evictions, leases, maintenance, moves, parking, reminders, transfers, windows  # noqa: F401
from core.kinds import kinds
from nodes import claims, node_kind, pool_review
from sync import types

kinds["target"].extend(leases.GraceSpec)
kinds["target"].extend(windows.WindowsSpec)
claims.gates.append(moves.gate)
claims.stages += [moves.progress, parking.follow_claims]
pool_review.reviews.append(moves.review)
node_kind.reviews.append(maintenance.review)
history.inverters["pool"] = transfers.invert
types.timers += [leases.keep_time, reminders.remind]
types.pauses.append(windows.pause)
