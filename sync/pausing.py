"""Reasons to pause writes, such as a freeze, a hold, observe-only mode or a closed change window."""

from django.utils import timezone

from core.bulk import among
from core.models import Site
from sync import restores, windows
from sync.models import Contribution, Hold, Target
from sync.specs import TargetSpec
from sync.types import Edit, resource_types


def reasons(target: Target, edits: list[Edit]) -> dict[int, str]:
    """By resource id, why an edit must not be sent now."""
    if everything := _reason_for_all(target):
        return {edit.resource.pk: everything for edit in edits}
    of_types = {
        edit.resource.pk: reason
        for edit in edits
        if (reason := resource_types[edit.resource.type].pause_reason(edit))
    }
    # Where several apply, the later one is shown.
    return windows.pause(target, edits) | of_types | restores.pause(edits) | _on_hold(edits)


def _reason_for_all(target: Target) -> str:
    if reason := Site.get().frozen:
        return f"The site is frozen: {reason}"
    if TargetSpec.of(target).observe_only:
        return f"{target.name} is observe-only, so nothing is written to it."
    hold = target.holds.filter(until__gt=timezone.now()).first()
    return _worded(hold) if hold else ""


def _on_hold(edits: list[Edit]) -> dict[int, str]:
    holds = list(Hold.objects.filter(until__gt=timezone.now()))
    if not holds:
        return {}
    on_records = {hold.record_id: hold for hold in holds if hold.record_id}
    on_nodes = {hold.node_id: hold for hold in holds if hold.node_id}
    found, tenants = {}, {edit.resource.pk: edit.resource.tenant_id for edit in edits}
    contributions = Contribution.objects.select_related("record")
    for part in among(contributions, "resource", tenants):
        by_node = next((on_nodes[node] for node in part.nodes if node in on_nodes), None)
        if hold := on_records.get(part.record_id) or on_records.get(part.record.tenant_id or 0) or by_node:
            # Every tenant that shares the object sees its status, so hide the details of a tenant's hold.
            is_private = part.record.tenant_id not in (None, tenants[part.resource_id])
            found[part.resource_id] = "A record that shares this is on hold." if is_private else _worded(hold)
    return found


def _worded(hold: Hold) -> str:
    return f"{hold.placed_by} holds the {hold.subject} until {hold.until:%Y-%m-%d %H:%M} UTC: {hold.reason}"
