"""Check a target's connection and learn what is on it. A survey never writes to the target."""

import logging
from datetime import timedelta

from django.utils import timezone

from core import audit
from core.models import Record, Site
from core.registry import hooks
from core.specs import Values, as_json
from sync import dispatch, restores
from sync.clients import verified_client
from sync.drivers.errors import Cause, TargetError
from sync.hooks import EngineHooks
from sync.locks import Lock
from sync.models import Fact, Target
from sync.rendering import render
from sync.specs import TargetSpec
from sync.types import target_types

logger = logging.getLogger(__name__)
RETRY = 15  # seconds


def survey(target_id: int) -> None:
    """Raises `LockLost` if another worker is surveying this target."""
    with Lock(f"survey:{target_id}"):
        if (target := Target.objects.filter(pk=target_id, removed=False).first()) is None:
            return
        restores.check()
        problem, pause = _explore(target)
        render_users(target)
        now = timezone.now()
        due_at = now + timedelta(seconds=max(RETRY, pause) if problem else 2 * TargetSpec.of(target).interval)
        with Site.lock():
            unedited = Target.objects.filter(pk=target_id, survey_due_at=target.survey_due_at)
            if not unedited.update(problem=problem, surveyed_at=now, survey_due_at=due_at):
                return
            if problem != target.problem:
                audit.log("target.failed" if problem else "target.recovered", target, problem, actor=None)
            if problem != target.problem or not target.surveyed_at:
                dispatch.wake(target.resources.filter(type="connection"))


def _explore(target: Target) -> tuple[str, float]:
    """Returns what is wrong, if anything, and for how long the target asks to be left alone."""
    problem = ""
    try:
        client = verified_client(target)
        try:
            target_types[target.type].check(target, client)
        except TargetError as error:
            if error.cause is not Cause.RIGHTS:  # discovery may need less than writing does
                raise
            problem = str(error)
        for explore in hooks.of(EngineHooks.survey):
            _keep(target, as_json(explore(target, client)))
        for facts in target_types[target.type].survey(target, client):
            _keep(target, as_json(facts))
    except TargetError as error:
        return problem or str(error), error.pause
    except Exception:
        logger.exception("The survey of %s failed", target.name)
        return "A fault in Tenantry stopped discovery. The worker's log has the details.", 0
    return problem, 0


def _keep(target: Target, facts: Values) -> None:
    known = dict(target.facts.filter(name__in=facts).values_list("name", "value"))
    if news := {name: value for name, value in facts.items() if known.get(name) != value}:
        with Site.lock():
            for name, value in news.items():
                Fact.objects.update_or_create(target=target, name=name, defaults={"value": value})
            note_news(target)


def note_news(target: Target) -> None:
    """Flag the target's records for rendering. Call it in the transaction that saves the survey's results."""
    Target.objects.filter(pk=target.pk).update(unrendered=True)


def render_users(target: Target) -> None:
    """If flagged, render the target and its records. One transaction each, so approvals aren't blocked."""
    if (behind := Target.objects.filter(pk=target.pk, unrendered=True)).exists():
        for record_id in [target.pk, *Record.objects.filter(uses=target).values_list("pk", flat=True)]:
            render([record_id])
        behind.update(unrendered=False)
