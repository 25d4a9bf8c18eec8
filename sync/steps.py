"""Steps and waits: resources that stand for work done by a person or another system, or for a delay."""

from collections.abc import Collection, Sequence

from core.models import Record
from core.wants import Want
from sync.models import Resource
from sync.types import Observed, ResourceType, Session, Sort

WEEK = 7 * 24 * 3600.0
TIMEOUT = "patience"  # the stored field name for the timeout of a step or a wait


def step(
    record: Record,
    target_id: int,
    name: str,
    title: str,
    instructions: str = "",
    commands: Sequence[str] = (),
    *,
    after: Collection[str] = (),
    confirm: str = "staff",
    timeout_seconds: float = WEEK,
) -> Want:
    """Work for a person. It ends when they confirm it, or when the renderer stops wanting it.

    `confirm` is who may confirm: "staff", "tenant" or "" (nobody). A confirmation lasts as long as the
    step is wanted, so use a new `name` each time. Quote what goes into `commands` with `shlex`.
    """
    fields = {"title": title, "instructions": instructions, "commands": list(commands), "confirm": confirm}
    return Want(target_id, "step", f"{record.pk}:{name}", fields | {TIMEOUT: timeout_seconds}, after)


def wait(record: Record, target_id: int, name: str, reason: str, *, timeout_seconds: float = WEEK) -> Want:
    """Keeps a record, and whatever is `after` this, waiting until the renderer stops wanting it."""
    return Want(target_id, "wait", f"{record.pk}:{name}", {"title": reason, TIMEOUT: timeout_seconds})


def confirmed(record: Record) -> set[str]:
    """The names of the record's steps that have been confirmed."""
    steps = Resource.objects.filter(contributions__record=record, type="step", facts__isnull=False)
    return {key.partition(":")[2] for key in steps.values_list("key", flat=True)}


class Wait(ResourceType):
    name = "wait"
    sort = Sort.LOCAL

    def read(self, session: Session, resources: list[Resource]) -> dict[str, Observed]:
        return {resource.key: self._look(resource) for resource in resources}

    def _look(self, resource: Resource) -> Observed:
        wanted, done = resource.wanted or {}, resource.facts
        return Observed(
            facts=done, waiting="" if done else wanted["title"], failure=wanted.get("failure", "")
        )

    def deadline(self, resource: Resource) -> float:
        return float((resource.wanted or {}).get(TIMEOUT, WEEK))


class Step(Wait):
    name = "step"
