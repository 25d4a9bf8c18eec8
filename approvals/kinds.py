"""The kind that says how many approvals a change needs."""

from approvals import policy
from approvals.specs import RuleSpec
from core.changes import Change, Draft
from core.models import Record
from core.text import counted
from tenants.records import RecordKind


class RuleKind(RecordKind[Record]):
    """Which requests are approved at once, and which need several approvers or certain ones."""

    name, plural = "rule", "rules"
    spec = RuleSpec
    order = 25
    listed_fields = ("approvals", "groups", "priority", "kinds", "targets", "tenants", "at_least", "at_most")

    def saved(self, change: Change[Record], draft: Draft) -> None:
        spec = RuleSpec.of(change.record)
        if not spec.approvals:
            draft.warn(change, f"Requests that fit {change.key} will be approved with nobody reading them.")
        elif (able := policy.able_to_approve(spec).count()) < spec.approvals:
            text = f"{change.key} needs {counted(spec.approvals, 'approver')}, and has {able} to choose from."
            draft.warn(change, f"{text} Requests that fit it will wait.")
