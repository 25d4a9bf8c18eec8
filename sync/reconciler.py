"""A pass over one target: read in bulk, compare our fields, write the differences in short batches."""

import time
from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.db.models import Min, QuerySet
from django.utils import timezone

from core.bulk import among, batched
from core.models import Site
from sync import compare, observing, outcomes, pausing
from sync.clients import verified_client
from sync.drivers.errors import TargetError
from sync.leases import Held, Lost
from sync.ledger import Ledger
from sync.models import Resource, Status, Target
from sync.ordering import Order
from sync.types import Edit, Fields, Observed, ResourceType, Session, resource_types

FEW_ERRORS = 4
LINGER = 0.9  # seconds to wait for a resource that is about to be due, sooner than the timer would come


def reconcile(target_id: int, *, full: bool = False) -> None:
    """Work on a target until nothing is due. Raises `Lost` when another worker has it."""
    with Held(f"reconcile:{target_id}") as lease:
        targets = Target.objects.filter(pk=target_id)
        while target := targets.first():
            now, resources = timezone.now(), Resource.objects.filter(target=target_id)
            if full or target.pass_due_at <= now:
                Pass(target, lease).run(resources if full else resources.exclude(due_at__gt=now))
                targets.update(pass_due_at=timezone.now() + timedelta(seconds=target.spec["interval"]))
                full = False
                continue
            soonest = resources.aggregate(due=Min("due_at"))["due"]
            if soonest is None or (pause := (soonest - now).total_seconds()) > LINGER:
                return
            if pause > 0:
                time.sleep(min(pause, 0.1))
            else:
                Pass(target, lease).run(resources.filter(due_at__lte=now))


class Pass:
    def __init__(self, target: Target, lease: Held, *, client: Any = None) -> None:
        self.target, self.lease, self.client = target, lease, client
        self.nested = client is not None
        self.installation = Site.get().installation
        self.sickness: Exception | None = None  # once set, this pass makes no more calls

    def run(self, queryset: QuerySet[Resource]) -> None:
        self.started = timezone.now()
        resources = list(queryset.order_by("pk"))
        self.generations = {resource.pk: resource.generation for resource in resources}
        self.ledger, order = Ledger(self.target, resources, self.lease), Order(resources)
        for wave in order.waves():
            blockers, remote_ids = order.blockers(wave)
            by_type, idle = defaultdict(list), []
            for resource in wave:
                type = resource_types[resource.type]
                if resource.wanted is None and (
                    resource.before is None or not type.written or self._kept(resource)
                ):
                    idle.append(resource)
                    if resource.pk not in blockers:
                        self.ledger.gone.add(resource.pk)
                elif resource.pk in blockers:
                    idle.append(resource)
                else:
                    by_type[type].append(resource)
            for resource in idle:
                if (blocker := blockers.get(resource.pk)) and resource.status != Status.LIVE:
                    outcomes.blocked(
                        resource, blocker.ref, f"Waiting for the {_described(blocker, resource)}."
                    )
                elif blocker:
                    resource.due_at = None
            self.ledger.save(idle)
            for type, group in by_type.items():
                self._converge(type, group, remote_ids)

    def _kept(self, resource: Resource) -> bool:
        return resource_types[resource.type].keep and not resource.abandon

    def _converge(self, type: ResourceType, resources: list[Resource], remote_ids: dict[str, str]) -> None:
        session = Session(self.target, None, self.installation, remote_ids)
        self.lease.check()
        seen = self._read(type, session, resources, wary=True)
        if seen is None:
            self.ledger.save(resources)
            return
        looks = (observing.take_in(type, session, self.ledger, r, seen.get(r.key)) for r in resources)
        edits = [edit for edit in looks if edit]
        editing = {edit.resource.pk for edit in edits}
        self.ledger.save([resource for resource in resources if resource.pk not in editing])
        edits.sort(key=lambda edit: edit.resource.attempts)  # those that keep failing go last
        batches = batched(edits, type.batch)
        for batch in batches:
            self._take_fresh_approvals()
            errors = self._write(type, session, self._cleared(type, batch))
            if len(errors) > max(len(batch) / 2, FEW_ERRORS):
                self._put_off([edit.resource for later in batches for edit in later], errors[0])

    def _put_off(self, resources: list[Resource], error: Exception) -> None:
        cause = f" {error}" if isinstance(error, TargetError) else ""
        for resource in resources:
            outcomes.waiting(resource, f"Put off: most writes before it failed.{cause}", outcomes.LOOK_EVERY)
        self.ledger.save(resources)

    def _read(
        self, type: ResourceType, session: Session, resources: list[Resource], *, wary: bool = False
    ) -> dict[str, Observed] | None:
        """What the target shows, or None when that is unknown."""
        try:
            if not type.local:
                if self.sickness:
                    raise self.sickness
                session.client = self.client = self.client or verified_client(self.target)
            seen = type.read(session, resources)
            if wary and resources[1:]:
                observing.doubt_listing(type, session, [r for r in resources if r.key not in seen])
            return seen
        except Exception as error:
            for resource in resources:
                self._errored(resource, error)
            return None

    def _errored(self, resource: Resource, error: Exception, *, writing: bool = False) -> None:
        if isinstance(error, TargetError) and error.target_wide:
            self.sickness = error
        outcomes.errored(resource, error, writing=writing)
        if resource.abandon and resource.attempts > 2:  # letting go must work on a dead target too
            self.ledger.note("resource.abandoned", resource, f"was let go with our mark still on it: {error}")
            self.ledger.gone.add(resource.pk)

    def _take_fresh_approvals(self) -> None:
        fresh = Resource.objects.filter(target=self.target, status=Status.SYNCING, due_at__gt=self.started)
        if self.nested or self.sickness:
            return
        # Those that this pass has loaded stay its own: two copies of one would overwrite each other.
        if ids := [
            pk for pk, now in fresh.values_list("pk", "generation") if self.generations.get(pk) != now
        ]:
            Pass(self.target, self.lease, client=self.client).run(among(fresh, "pk", ids))

    def _cleared(self, type: ResourceType, batch: list[Edit]) -> list[Edit]:
        """The edits that may be sent now. What they claim is saved first, so a crash loses nothing."""
        self.target.refresh_from_db(fields=["spec"])
        reasons, cleared = pausing.reasons(self.target, batch), []
        for edit in batch:
            resource, drift = edit.resource, compare.drift(edit)
            if drift is not None and outcomes.note_drift(edit, drift):
                what = f"differed in {', '.join(list(drift)[:5])}" if drift else "had vanished"
                self.ledger.note("resource.drifted", resource, what, {"fields": drift})
            if drift is not None and not self.target.spec["repair_drift"]:
                reasons.setdefault(
                    resource.pk, f"Changed on {self.target.name}, which does not repair drift."
                )
            if resource.final:
                resource.due_at = None
            elif reason := reasons.get(resource.pk):
                outcomes.paused(resource, reason, drifted=drift is not None)
            elif drift is not None and (reason := outcomes.fight(resource)):
                outcomes.failed(resource, reason)
            elif self.sickness:
                self._errored(resource, self.sickness)
            else:
                resource.before, resource.sending = (
                    observing.claimed(type, resource, edit.wanted, edit.seen),
                    True,
                )
                cleared.append(edit)
        superseded = self.ledger.save([edit.resource for edit in batch], always=True)
        self.lease.check()
        return [edit for edit in cleared if edit.resource.pk not in superseded]

    def _write(self, type: ResourceType, session: Session, edits: list[Edit]) -> list[Exception]:
        """Returns the errors."""
        try:
            results = type.write_all(session, edits) if edits else []
        except Exception as error:
            results = [error] * len(edits)
        sent: dict[str, Observed] = {}
        done, unread = [], []
        for edit, result in zip(edits, results, strict=True):
            if isinstance(result, Exception):
                self._errored(edit.resource, result, writing=True)
                continue
            self.ledger.answered(edit)
            done.append(edit)
            if result is None:
                unread.append(edit.resource)
            else:
                sent[edit.key] = result
        reread = self._read(type, session, unread) if unread else {}
        for edit in done:
            resource = edit.resource
            if resource.key in sent or reread is not None:
                seen = sent.get(resource.key) or (reread or {}).get(resource.key)
                if again := observing.take_in(type, session, self.ledger, resource, seen):
                    what = ", ".join(list(again.changes)[:5]) or "the change"
                    reason = f"{self.target.name} took the write, but does not show {what}."
                    outcomes.unshown(resource, reason, moved=_fields(again) != _fields(edit))
        try:
            self.ledger.save([edit.resource for edit in edits])
        except Lost:
            self.ledger.hand_back([edit.resource for edit in edits], self.started)
            raise
        return [result for result in results if isinstance(result, Exception)]


def _fields(edit: Edit) -> Fields | None:
    return edit.seen.fields if edit.seen else None


def _described(resource: Resource, waiter: Resource) -> str:
    if resource.tenant_id not in (None, waiter.tenant_id):
        return f"{resource.type} of a tenant"  # other tenants may read the waiter's status
    return f"step “{(resource.wanted or {}).get('title')}”" if resource.type == "step" else str(resource)
