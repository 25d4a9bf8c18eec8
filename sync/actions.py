"""Actions that need no approval: freeze, hold, retry, confirm a step, stop managing, remove a member."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from core import audit, bulk
from core.errors import Conflict, Forbidden, Invalid
from core.models import Record, Site, User
from sync import dispatch
from sync.follow_ups import follow_up
from sync.models import Contribution, Hold, Resource, Status, Target
from sync.rendering import RenderDiff, render
from tenants import access, records
from tenants.models import Membership

LONGEST_HOLD = timedelta(days=90)


def freeze(reason: str, *, actor: User | None) -> None:
    """Stop every write to every target. An empty reason thaws."""
    if actor:
        access.require_approver(actor)
    with Site.lock() as site:
        site.frozen = reason
        site.save()
        audit.log("site.frozen" if reason else "site.thawed", "site", reason, actor=actor)
        _wake_paused()


def hold(subject: Any, reason: str, until: datetime, *, actor: User) -> Hold:
    """Pause writes for a record or a node. A hold on a tenant or a target covers all its resources."""
    access.require_approver(actor)
    if not timezone.now() < until <= timezone.now() + LONGEST_HOLD:
        raise Invalid({"until": [f"Give a time within the next {LONGEST_HOLD.days} days."]})
    on = {"record": subject} if isinstance(subject, Record) else {"node_id": subject.pk}
    name = str(subject) if isinstance(subject, Record) else f"node {subject.name}"
    with Site.lock():
        audit.log("hold.placed", name, reason, actor=actor, until=until.isoformat())
        return Hold.objects.create(subject=name, reason=reason, until=until, placed_by=actor.username, **on)


def lift(hold: Hold, *, actor: User) -> None:
    access.require_approver(actor)
    with Site.lock():
        audit.log("hold.lifted", hold.subject, actor=actor)
        hold.delete()
        _wake_paused()


def _wake_paused() -> None:
    dispatch.wake(
        Resource.objects.filter(status__in=(Status.WAITING, Status.DRIFTED), since=None, blocker="")
    )


def retry(record: Record, *, actor: User) -> None:
    """Retry a record's failed resources, and repair drift that is not repaired automatically."""
    access.require_approver(actor)
    with Site.lock():
        stuck = Resource.objects.filter(
            contributions__record=record, status__in=(Status.FAILED, Status.DRIFTED)
        )
        # Mark the write as unconfirmed, so that the difference counts as pending work, not as drift.
        stuck.filter(status=Status.DRIFTED).update(sending=True)
        _start_over(stuck, final=False, attempts=0, since=None, drift=None)
        Target.objects.filter(pk=record.pk).update(survey_due_at=timezone.now(), surveyed_at=None)
        audit.log("record.retried", record, actor=actor)


def _start_over(resources: QuerySet[Resource], **values: object) -> None:
    dispatch.wake(resources)
    resources.update(status=Status.SYNCING, message="", generation=F("generation") + 1, **values)


def accept_identity(target: Target, *, actor: User) -> None:
    """Agree that the system behind a target has been replaced."""
    access.require_admin(actor)
    with Site.lock():
        Target.objects.filter(pk=target.pk).update(identity="")
        audit.log("target.replaced", target, f"It was {target.identity}.", actor=actor)
        retry(target, actor=actor)


def may_confirm(user: User, step: Resource) -> bool:
    who = (step.wanted or {}).get("confirm")
    return bool(who) and (user.is_approver or (who == "tenant" and access.may_act(user, step.tenant_id)))


def confirm_step(step: Resource, *, actor: User) -> None:
    if not may_confirm(actor, step):
        ends_itself = not (step.wanted or {}).get("confirm")
        raise Forbidden(
            "This step ends when it is seen to be done." if ends_itself else "An approver confirms this step."
        )
    with Site.lock():
        still_open = Resource.objects.filter(pk=step.pk, facts__isnull=True, blocker="").exclude(
            status=Status.SYNCING
        )
        if not still_open.exists():
            raise Conflict("This step is not open.")
        title = (step.wanted or {})["title"]
        audit.log(
            "step.confirmed",
            step.subject,
            title,
            actor=actor,
            tenant_id=step.tenant_id,
            request_id=step.request_id,
        )
        conclude(step, {"confirmed_by": actor.username, "at": timezone.now().isoformat()})


def conclude(resource: Resource, facts: dict[str, Any]) -> None:
    """Store the result of work done outside a pass. A pass that is running can't overwrite it."""
    with Site.lock():
        _start_over(Resource.objects.filter(pk=resource.pk), facts=facts, sending=False)
        render(list(resource.contributions.values_list("record", flat=True)))


def stop_managing(record: Record, *, actor: User) -> None:
    """Forget a record and everything that uses it. On the targets, only our ownership mark is removed."""
    access.require_admin(actor)
    with Site.lock():
        ids = _with_users({record.pk})
        for loaded in records.load(ids):
            records.record_kind(loaded.kind).let_go(loaded)
            audit.log("record.abandoned", loaded, actor=actor)
        Record.objects.filter(pk__in=ids).update(removed=True, abandoned=True)
        RenderDiff(ids).save()
        resources = Resource.objects.filter(
            pk__in=Contribution.objects.filter(record__in=ids).values("resource")
        )
        resources.filter(wanted__isnull=True).update(abandon=True)
        shared = list(resources.filter(wanted__isnull=False, before__isnull=False))
        for resource in shared:  # give up these records' fields without restoring their old values
            before, wanted = resource.before or {}, resource.wanted or {}
            resource.before = {name: old for name, old in before.items() if name in wanted}
        bulk.update(shared, ["before"])
        _start_over(resources, final=False)
        follow_up()


def _with_users(ids: Collection[int]) -> set[int]:
    users = Q(uses__in=ids) | Q(tenant__in=ids)
    found = {*ids, *Record.objects.filter(users).values_list("pk", flat=True)}
    return found if len(found) == len(ids) else _with_users(found)


def remove_member(tenant: Record, username: str, *, actor: User | None) -> None:
    """Take a person out of a tenant, here and on the targets."""
    if (
        actor
        and actor.username != username
        and not access.may_act(actor, tenant.pk, (Membership.Role.OWNER,))
    ):
        raise Forbidden("Only the tenant's owners may remove a member.")
    with Site.lock():
        if not tenant.memberships.filter(username=username).delete()[0]:
            raise Invalid({"username": [f"{username} is not a member of {tenant.name}."]})
        tenant.refresh_from_db()
        tenant.spec.get("members", {}).pop(username, None)
        tenant.save()
        audit.log("member.removed", tenant, username, actor=actor)
        members_changed(tenant)


def members_changed(tenant: Record) -> None:
    render(list(tenant.records.values_list("pk", flat=True)))
