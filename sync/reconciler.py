"""A pass over one target: read in bulk, compare our fields, write the differences in short batches."""

from datetime import timedelta
from itertools import chain

from django.db.models import Min, QuerySet
from django.utils import timezone

from core.bulk import among, batched
from core.models import Site
from core.wants import Fields
from sync import clock, compare, observing, outcomes, pausing
from sync.calls import Answer, Answers, Calls, by_type
from sync.drivers.errors import TargetError
from sync.locks import Lock, LockLost
from sync.models import Resource, Status, Target
from sync.ordering import Order
from sync.specs import TargetSpec
from sync.status_writer import StatusWriter
from sync.types import Edit, Session, resource_types

FEW_ERRORS = 4
LINGER = 0.9  # seconds: wait for a resource due this soon, instead of leaving it to the next tick


def reconcile(target_id: int, *, full: bool = False) -> None:
    """Work on a target until nothing is due. Raises `LockLost` when another worker has it."""
    with Lock(f"reconcile:{target_id}") as lock:
        targets = Target.objects.filter(pk=target_id)
        while target := targets.first():
            now, resources = timezone.now(), Resource.objects.filter(target=target_id)
            if full or target.pass_due_at <= now:
                Pass(target, lock).run(resources if full else resources.exclude(due_at__gt=now))
                targets.update(pass_due_at=timezone.now() + timedelta(seconds=TargetSpec.of(target).interval))
                full = False
                continue
            soonest = resources.aggregate(due=Min("due_at"))["due"]
            if soonest is None or (pause := (soonest - now).total_seconds()) > LINGER:
                return
            if pause > 0:
                clock.sleep(min(pause, 0.1))
            else:
                Pass(target, lock).run(resources.filter(due_at__lte=now))


class Pass:
    def __init__(self, target: Target, lock: Lock, *, client: object = None) -> None:
        self.target, self.lock, self.calls = target, lock, Calls(target, client)
        self.nested = client is not None
        self.installation = Site.get().installation

    def run(self, queryset: QuerySet[Resource]) -> None:
        self.started = timezone.now()
        resources = list(queryset.order_by("pk"))
        self.generations = {resource.pk: resource.generation for resource in resources}
        self.writer, order = StatusWriter(self.target, resources, self.lock), Order(resources)
        if len(waves := list(order.waves())) > 1:
            self._read_ahead(resources, order)
        for wave in waves:
            blockers, remote_ids = order.blockers(wave)
            active, idle = list[Resource](), list[Resource]()
            for resource in wave:
                if _needs_no_removal(resource):
                    idle.append(resource)
                    if resource.pk not in blockers:
                        self.writer.gone.add(resource.pk)
                else:
                    (idle if resource.pk in blockers else active).append(resource)
            for resource in idle:
                if (blocker := blockers.get(resource.pk)) and resource.status != Status.LIVE:
                    outcomes.blocked(
                        resource, blocker.ref, f"Waiting for the {_described(blocker, resource)}."
                    )
                elif blocker:
                    resource.due_at = None
            self.writer.save(idle)
            if active:
                self._converge(self._session(remote_ids), active)

    def _session(self, remote_ids: dict[str, str]) -> Session:
        return Session(self.target, None, self.installation, remote_ids)

    def _read_ahead(self, resources: list[Resource], order: Order) -> None:
        """Read all fully live resource types at once, up front, because they are unlikely to have changed."""
        groups = by_type(resources).values()
        steady = [one for group in groups if all(one.status == Status.LIVE for one in group) for one in group]
        blockers, remote_ids = order.blockers(steady)
        self.calls.read_ahead(self._session(remote_ids), [one for one in steady if one.pk not in blockers])

    def _converge(self, session: Session, resources: list[Resource]) -> None:
        self.lock.check()
        seen = self.calls.read(session, resources, wary=True)
        edits = [edit for one in resources if (edit := self._take_in(session, one, seen[one.pk]))]
        editing = {edit.resource.pk for edit in edits}
        self.writer.save([resource for resource in resources if resource.pk not in editing])
        edits.sort(key=lambda edit: edit.resource.attempts)  # those that keep failing go last
        queues = {type: batched(group, type.batch) for type, group in by_type(edits).items()}
        while batches := {type: batch for type, queue in queues.items() if (batch := next(queue, None))}:
            self._take_fresh_approvals()
            answers = self._write(session, self._cleared(list(chain(*batches.values()))))
            for type, batch in batches.items():
                errors = [
                    one for edit in batch if isinstance(one := answers.get(edit.resource.pk), Exception)
                ]
                if len(errors) > max(len(batch) / 2, FEW_ERRORS):
                    self._put_off([edit.resource for edit in chain(*queues[type])], errors[0])

    def _take_in(self, session: Session, resource: Resource, answer: Answer) -> Edit | None:
        if isinstance(answer, Exception):
            self._errored(resource, answer)
            return None
        return observing.take_in(resource_types[resource.type], session, self.writer, resource, answer)

    def _put_off(self, resources: list[Resource], error: Exception) -> None:
        cause = f" {error}" if isinstance(error, TargetError) else ""
        for resource in resources:
            outcomes.waiting(
                resource, f"Postponed, because most writes before it failed.{cause}", outcomes.LOOK_EVERY
            )
        self.writer.save(resources)

    def _errored(self, resource: Resource, error: Exception, *, writing: bool = False) -> None:
        outcomes.errored(resource, error, writing=writing)
        if resource.abandon and resource.attempts > 2:  # "stop managing" must work on a dead target too
            self.writer.note("resource.abandoned", resource, f"was let go with our mark still on it: {error}")
            self.writer.gone.add(resource.pk)

    def _take_fresh_approvals(self) -> None:
        if self.nested or self.calls.target_error:
            return
        fresh = Resource.objects.filter(target=self.target, status=Status.SYNCING, due_at__gt=self.started)
        # Skip those that this pass has loaded: two copies of a resource would overwrite each other.
        ids = [pk for pk, now in fresh.values_list("pk", "generation") if self.generations.get(pk) != now]
        if ids:
            Pass(self.target, self.lock, client=self.calls.client).run(among(fresh, "pk", ids))

    def _cleared(self, batch: list[Edit]) -> list[Edit]:
        """The edits that may be sent now. The fields' old values are saved first, in case of a crash."""
        self.target.refresh_from_db(fields=["spec"])
        reasons, cleared = pausing.reasons(self.target, batch), []
        for edit in batch:
            resource, drift = edit.resource, compare.drift(edit)
            if drift is not None and outcomes.note_drift(edit, drift):
                what = f"differed in {', '.join(list(drift)[:5])}" if drift else "had vanished"
                self.writer.note("resource.drifted", resource, what, {"fields": drift})
            if drift is not None and not TargetSpec.of(self.target).repair_drift:
                reasons.setdefault(
                    resource.pk, f"Changed on {self.target.name}, which does not repair drift."
                )
            if resource.final:
                resource.due_at = None
            elif reason := reasons.get(resource.pk):
                outcomes.paused(resource, reason, drifted=drift is not None)
            elif drift is not None and (reason := outcomes.fight(resource)):
                outcomes.failed(resource, reason)
            elif self.calls.target_error:
                self._errored(resource, self.calls.target_error)
            else:
                type, resource.sending = resource_types[resource.type], True
                resource.before = observing.claimed(type, resource, edit.wanted, edit.seen)
                cleared.append(edit)
        superseded = self.writer.save([edit.resource for edit in batch], always=True)
        self.lock.check()
        return [edit for edit in cleared if edit.resource.pk not in superseded]

    def _write(self, session: Session, edits: list[Edit]) -> Answers:
        answers = self.calls.write(session, edits)
        reread = self.calls.read(session, [e.resource for e in edits if answers[e.resource.pk] is None])
        for edit in edits:
            resource = edit.resource
            if isinstance(answer := answers[resource.pk], Exception):
                self._errored(resource, answer, writing=True)
                continue
            self.writer.answered(edit)
            if again := self._take_in(session, resource, answer or reread[resource.pk]):
                what = ", ".join(list(again.changes)[:5]) or "the change"
                reason = f"{self.target.name} took the write, but does not show {what}."
                outcomes.unshown(resource, reason, moved=_fields(again) != _fields(edit))
        try:
            self.writer.save([edit.resource for edit in edits])
        except LockLost:
            self.writer.hand_back([edit.resource for edit in edits], self.started)
            raise
        return answers


def _needs_no_removal(resource: Resource) -> bool:
    """Whether it is no longer wanted, and nothing of it is to be taken off the target."""
    type = resource_types[resource.type]
    is_kept = type.sort.is_kept and not resource.abandon
    return resource.wanted is None and (resource.before is None or not type.sort.is_written or is_kept)


def _fields(edit: Edit) -> Fields | None:
    return edit.seen.fields if edit.seen else None


def _described(resource: Resource, waiter: Resource) -> str:
    if resource.tenant_id not in (None, waiter.tenant_id):
        return f"{resource.type} of a tenant"  # other tenants may read the waiter's status
    return f"step “{(resource.wanted or {}).get('title')}”" if resource.type == "step" else str(resource)
