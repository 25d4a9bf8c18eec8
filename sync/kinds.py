from collections.abc import Iterator

from django.utils import timezone

from core.changes import Change, Draft
from core.errors import Invalid
from core.specs import Spec, Values
from core.wants import Want
from sync import dispatch
from sync.models import Resource, Target
from sync.specs import TargetSpec
from sync.types import Observed, ResourceType, Session, Sort, target_types
from tenants.records import RecordKind


class TargetKind(RecordKind[Target]):
    """Connect a system that Tenantry reads and writes: a cluster, a cloud or a repository."""

    name, plural = "target", "targets"
    model, spec = Target, TargetSpec
    order = 10
    variant_field = "type"
    fixed_fields = ("type",)
    public_fields = ("name", "type")
    listed_fields = ("type", "offer", "observe_only")

    def variants(self) -> dict[str, type[Spec]]:
        return {name: type.spec for name, type in target_types.items()}

    def clean(self, spec: Spec, values: Values) -> Values:
        if self.variant(values) not in target_types:  # else its fields are all reported as unknown
            raise Invalid({"type": [f"Choose one of: {', '.join(sorted(target_types))}."]})
        return super().clean(spec, values)

    def columns(self, change: Change[Target]) -> Values:
        due = dict.fromkeys(("survey_due_at", "pass_due_at"), timezone.now())
        return {"type": TargetSpec.of(change.after).type, "surveyed_at": None, **due}

    def saved(self, change: Change[Target], draft: Draft) -> None:
        target = change.record
        dispatch.enqueue([target.pk], "sync.tasks.survey")
        target.resources.filter(type="connection").update(status="syncing")
        dispatch.wake(target.resources.exclude(status="live"))

    def review(self, changes: list[Change[Target]], draft: Draft) -> None:
        for change in changes:
            if change.after:
                with change.blamed():
                    target_types[change.record.type].review(change, draft)

    def render(self, target: Target) -> Iterator[Want]:
        yield Want(target.pk, Connection.name, target.name)
        yield from target_types[target.type].render(target)


class Connection(ResourceType):
    """Gives a target its status: live once it has been reached and surveyed."""

    name = "connection"
    sort = Sort.LOCAL

    def read(self, session: Session, resources: list[Resource]) -> dict[str, Observed]:
        problem, surveyed_at = Target.objects.values_list("problem", "surveyed_at").get(pk=session.target.pk)
        seen = (
            Observed(failure=problem)
            if surveyed_at
            else Observed(waiting="Connecting, and looking at what is there.")
        )
        return {resource.key: seen for resource in resources}
