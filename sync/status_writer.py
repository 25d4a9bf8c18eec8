"""Saves a pass's results and audit events in bulk, skipping resources that were rendered again meanwhile."""

from collections import defaultdict
from datetime import datetime
from operator import attrgetter

import orjson
from django.utils import timezone

from core import audit, bulk
from core.models import Event, Record, Site
from core.specs import Values
from core.text import brief
from sync import dispatch
from sync.follow_ups import follow_up
from sync.locks import Lock
from sync.models import Contribution, Resource, Status, Target
from sync.rendering import render
from sync.types import Edit

SAVED = (
    *("before", "written", "observed", "facts", "remote_id", "sending", "status", "message"),
    *("blocker", "since", "attempts", "final", "drift", "due_at"),
)
snapshot = attrgetter(*SAVED)


class StatusWriter:
    def __init__(self, target: Target, resources: list[Resource], lock: Lock) -> None:
        self.target, self.lock = target, lock
        self.stored = {
            resource.pk: dict(zip(SAVED, snapshot(resource), strict=True)) for resource in resources
        }
        self.gone: set[int] = set()
        self._answered: set[int] = set()
        self._events: dict[tuple, list[str]] = defaultdict(list)

    def note(self, action: str, resource: Resource, message: str, detail: Values | None = None) -> None:
        """Queue an audit event. Identical events on many objects are merged into one that names them all."""
        facts = orjson.dumps(detail or {}, option=orjson.OPT_SORT_KEYS)
        group = (
            action,
            resource.subject,
            resource.tenant_id,
            resource.request_id,
            resource.type,
            message,
            facts,
        )
        self._events[group].append(resource.key)

    def answered(self, edit: Edit) -> None:
        self._answered.add(edit.resource.pk)
        self.note("resource.written", edit.resource, f"was {edit.action}d", {"fields": edit.changes})

    def arrived(self, resource: Resource) -> None:
        """Mark a write as confirmed. Log it now if its reply was lost or its worker died."""
        if resource.sending and resource.pk not in self._answered:
            self.note("resource.written", resource, "was found as we had sent it")
        resource.sending = False

    def save(self, resources: list[Resource], *, always: bool = False) -> set[int]:
        """Save those that changed. Returns the ids of those that were rendered anew since they were read."""
        moved = [r for r in resources if always or r.pk in self.gone or self._moved(r)]
        if not moved and not self._events:
            return set()
        with Site.lock():
            self.lock.check()  # a worker that lost its lock has stale results
            versions = Resource.objects.values_list("pk", "generation", "due_at")
            now = {row[0]: row[1:] for row in bulk.among(versions, "pk", _ids(moved))}
            current = [r for r in moved if r.pk in now and now[r.pk][0] == r.generation]
            for resource in current:
                if (due_at := now[resource.pk][1]) != self.stored[resource.pk]["due_at"]:
                    resource.due_at = due_at  # woken meanwhile
            self._store(current)
        return {resource.pk for resource in moved} - {resource.pk for resource in current}

    def hand_back(self, sent: list[Resource], since: datetime) -> None:
        """After losing the lock, record our writes so that the new worker can undo any that are unwanted."""
        with Site.lock():
            if not Target.objects.filter(pk=self.target.pk).exists():
                return
            let_go = Event.objects.filter(action="record.abandoned", at__gte=since).exists()
            for ours in sent:
                resource = Resource.objects.filter(ref=ours.ref).first() or Resource(
                    **{name: getattr(ours, name) for name in ("target_id", "type", "key", "ref", "after")},
                    subject=ours.subject,
                    abandon=let_go,
                )
                resource.before = (ours.before or {}) | (resource.before or {})
                resource.sending, resource.status, resource.due_at = True, Status.SYNCING, timezone.now()
                resource.generation += 1
                resource.save()
            self._log()

    def _moved(self, resource: Resource) -> bool:
        return snapshot(resource) != tuple(self.stored[resource.pk].values())

    def _store(self, resources: list[Resource]) -> None:
        gone = [resource for resource in resources if resource.pk in self.gone]
        kept = [resource for resource in resources if resource.pk not in self.gone]
        changed = {name: [r for r in kept if getattr(r, name) != self.stored[r.pk][name]] for name in SAVED}
        now_live = [resource for resource in changed["status"] if resource.status == Status.LIVE]
        bulk.update(kept, [name for name in SAVED if changed[name]] or ["due_at"])
        self._note_news(changed)
        for resource in kept:
            self.stored[resource.pk].update(zip(SAVED, snapshot(resource), strict=True))
        informed = _records_of(changed["facts"])
        _drop_released_shares(now_live)
        self._delete(gone)
        _wake_waiters(now_live + gone, newly_blocked=changed["blocker"])
        self._log()
        render(informed)
        if now_live or gone:
            follow_up()

    def _note_news(self, changed: dict[str, list[Resource]]) -> None:
        for resource in changed["status"]:
            if resource.status == Status.FAILED:
                self.note("resource.failed", resource, f"failed: {resource.message}")
        for resource in changed["since"]:
            if resource.type == "step" and not self.stored[resource.pk]["since"]:
                _announce(resource)

    def _delete(self, gone: list[Resource]) -> None:
        if gone:
            bulk.among(Resource.objects.only("pk"), "pk", _ids(gone)).delete()
        if any(resource.abandon for resource in gone):  # survey again: an abandoned object is no longer ours
            Target.objects.filter(pk=self.target.pk).update(survey_due_at=timezone.now())

    def _log(self) -> None:
        Event.objects.bulk_create(
            Event(
                action=action,
                subject=subject,
                tenant_id=tenant_id if Record.objects.filter(pk=tenant_id).exists() else None,
                request_id=request_id,
                message=f"{type} {brief(keys)} on {self.target.name} {message}",
                detail={"target": self.target.name, "type": type, "keys": keys, **orjson.loads(facts)},
            )
            for (action, subject, tenant_id, request_id, type, message, facts), keys in self._events.items()
        )
        self._events.clear()


def _ids(resources: list[Resource]) -> list[int]:
    return [resource.pk for resource in resources]


def _records_of(resources: list[Resource]) -> set[int]:
    return set(bulk.among(Contribution.objects.values_list("record", flat=True), "resource", _ids(resources)))


def _drop_released_shares(now_live: list[Resource]) -> None:
    """Delete the emptied shares of live resources, and clear their lists of released nodes."""
    if now_live:
        contributions = bulk.among(Contribution.objects.all(), "resource", _ids(now_live))
        contributions.filter(share__isnull=True).delete()
        contributions.filter(releasing__isnull=False).update(releasing=None)


def _wake_waiters(finished: list[Resource], newly_blocked: list[Resource]) -> None:
    # Another target's worker may have cleared a blocker since we read it, and found nobody to wake.
    awaited = {resource.blocker for resource in newly_blocked} - {""}
    unready = Resource.objects.exclude(status=Status.LIVE).values_list("ref", flat=True)
    cleared = awaited.difference(bulk.among(unready, "ref", awaited))
    if refs := cleared.union(resource.ref for resource in finished):
        dispatch.wake(bulk.among(Resource.objects.filter(status=Status.WAITING), "blocker", refs))


def _announce(step: Resource) -> None:
    audit.log(
        "step.opened",
        step.subject,
        (step.wanted or {}).get("title", ""),
        actor=None,
        tenant_id=step.tenant_id,
        request_id=step.request_id,
        step=step.pk,
    )
