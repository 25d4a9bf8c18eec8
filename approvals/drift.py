from approvals import actions
from approvals.models import Request
from core.errors import Conflict
from core.models import Record, User
from tenants import records


def accept(record: Record, *, actor: User) -> Request:
    """File a request that changes the record's spec to match its drift."""
    (loaded,) = records.load([record.pk])
    kind = records.record_kind(record.kind)
    fields = kind.accept_drift(loaded)
    if not fields:
        raise Conflict("No spec can express this drift. Let it be repaired, or stop managing the record.")
    spec = kind.identity(record.spec) | fields
    return actions.file([spec], "Accept a change made by hand.", actor=actor)
