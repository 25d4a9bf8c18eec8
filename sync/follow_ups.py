"""Work that runs after resources go live or are removed."""

from django.db.models import Exists, OuterRef, Q

from core import audit
from core.models import Record, Site
from core.registry import hooks
from sync.hooks import EngineHooks, run_each


def follow_up() -> None:
    """Run the follow-up hooks in the caller's transaction, so that no status shows a half-done state."""
    with Site.lock():
        run_each([*hooks.of(EngineHooks.follow_up), _reap, *hooks.of(EngineHooks.conclude)])


def _reap() -> None:
    """Delete removed records that have no resources left. A record goes after those that use it."""
    if not Record.objects.filter(removed=True).exists():
        return
    in_use = Record.objects.filter(Q(uses=OuterRef("pk")) | Q(tenant=OuterRef("pk"))).exclude(
        pk=OuterRef("pk")
    )
    finished = Record.objects.filter(
        ~Exists(in_use), removed=True, contributions=None, as_target__resources=None
    )
    while batch := list(finished.all()):
        for record in batch:
            audit.log("record.removed", record, actor=None)
            record.delete()
