"""Plans a request by making the real change in a transaction, which is then committed or rolled back."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import cast

from django.db import transaction
from django.utils import timezone

from approvals import policy
from approvals.changes import carry_out
from approvals.effects import effects
from approvals.shapes import PlannedChange, StoredNote, StoredPlan
from core.changes import Change, Draft
from core.errors import Invalid
from core.models import Record, User
from core.specs import Values, digest_of
from core.text import counted
from sync.models import Target
from sync.rendering import RenderDiff
from sync.specs import TargetSpec
from sync.types import resource_types

LEVELS = ("danger", "warning", "info")
MOST_CHANGES_SHOWN = 200


@dataclass
class Outcome:
    draft: Draft
    rendered: RenderDiff
    plan: StoredPlan


@timezone.override(None)  # a plan must not depend on the viewer's time zone
def make(specs: list[Values], requester: User) -> Outcome:
    """Change the records. The caller holds the site lock, and either saves `rendered` or rolls back."""
    draft = Draft(requester)
    carry_out(specs, draft)
    rendered = RenderDiff(draft.touched, may_adopt=requester.is_admin)
    _refuse_clashes(draft, rendered)
    _warn_of_observers(draft, rendered)
    return Outcome(draft, rendered, _describe(draft, rendered))


def rehearse(specs: list[Values], requester: User) -> Outcome:
    with transaction.atomic():
        outcome = make(specs, requester)
        transaction.set_rollback(True)
    return outcome


def _cause(draft: Draft, record: Record) -> Change:
    """The change to this record, or else the request's first change."""
    direct = (c for c in draft.changes if (c.kind, c.key) == (record.kind, record.key))
    return next(direct, draft.changes[0])


def _refuse_clashes(draft: Draft, rendered: RenderDiff) -> None:
    for shift in rendered.share_changes:
        if shift.clash:
            with _cause(draft, shift.record).blamed():
                raise Invalid({"name": [shift.clash]})


def _warn_of_observers(draft: Draft, rendered: RenderDiff) -> None:
    writes = {
        s.resource.target_id: s.record
        for s in rendered.share_changes
        if resource_types[s.resource.type].sort.is_written
    }
    targets = Target.objects.filter(pk__in=writes).order_by("name")
    for target in (target for target in targets if TargetSpec.of(target).observe_only):
        draft.warn(
            _cause(draft, writes[target.pk]), f"{target.name} is observe-only: nothing will be written to it."
        )


def _describe(draft: Draft, rendered: RenderDiff) -> StoredPlan:
    changes: list[PlannedChange] = [
        {
            "kind": c.kind,
            "key": c.key,
            "tenant": c.tenant_name,
            "action": c.action,
            "before": c.before,
            "after": c.after,
        }
        for c in draft.changes
    ]
    notes = sorted(dict.fromkeys(draft.notes), key=lambda note: LEVELS.index(note.level))
    decided = [changes, [(note.level, note.text) for note in notes if note.level != "info"], draft.decisive]
    confirm, writes = next((note.name for note in notes if note.level == "danger"), ""), effects(rendered)
    destroys = bool(confirm) or any(effect["action"] == "delete" for effect in writes)
    return {
        "digest": digest_of(decided),
        "confirm": confirm,
        "changes": changes[:MOST_CHANGES_SHOWN],
        "more_changes": len(changes[MOST_CHANGES_SHOWN:]),
        "notes": [cast(StoredNote, asdict(note)) for note in notes],
        "effects": writes,
        "policy": policy.requirement(draft.changes, rendered, destroys=destroys),
        "editors": [],
        "changed_since": [],
    }


def summary(changes: list[Change]) -> str:
    verbs = {"create": "New", "update": "Change", "keep": "Keep", "remove": "Remove"}
    groups = defaultdict(list)
    for change in changes:
        groups[change.action, change.kind].append(change.key)
    parts = (
        f"{verbs[action]} {counted(len(keys), kind) if keys[1:] else f'{kind} {keys[0]}'}"
        for (action, kind), keys in groups.items()
    )
    first, *rest = parts
    return ", ".join([first, *(part[0].lower() + part[1:] for part in rest)])[:200]
