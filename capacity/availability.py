"""Counts the nodes that meet some needs and are free for a span, without revealing who has the rest."""

from collections import Counter
from datetime import datetime
from typing import TypedDict

from django.utils import timezone

from core.errors import Invalid
from core.fields import Choice, Moment, Number, Text
from core.models import User
from core.specs import Values
from nodes import needs, spans
from nodes.availability import Availability, candidates
from nodes.models import Pool
from nodes.platforms import platforms
from sync.models import Target
from tenants import access

MOST_SORTS = 12


class Question(needs.NeedsSpec):
    target = Text(max_length=100)
    count = Number(min_value=0, max_value=10**6, default=1)
    placement = Choice(["pack", "spread"], required=False)
    starts = Moment(required=False)
    ends = Moment(required=False)
    pool = Text(
        max_length=200, required=False, help_text="TENANT/NAME of a pool whose own nodes count as free."
    )


class FreeHardware(TypedDict):
    hardware: str
    free: int


class Answer(TypedDict):
    matching: int
    free: int
    must_move: int
    most_in_one_rack: int | None
    enough: bool
    earliest: datetime | None
    hardware: list[FreeHardware]


def answer(asked: Values, user: User) -> Answer:
    targets = Target.objects.filter(name=asked["target"], removed=False, type__in=platforms())
    if (target := targets.first()) is None:
        raise Invalid({"target": [f"There is no target with nodes named {asked['target']}."]})
    now = timezone.now()
    span = spans.Span(max(asked.get("starts", now), now), asked.get("ends", spans.FOREVER))
    if span.ends <= span.starts:
        raise Invalid({"ends": ["The end must come after the start, and be in the future."]})
    own = access.visible(user, Pool.objects.filter(key=asked.get("pool", ""))).values_list("pk", flat=True)
    availability, one_rack = Availability(target, span, now, own.first()), asked.get("placement") == "pack"
    matching = candidates(target.sightings.filter(offered=True))
    for condition in availability.conditions(Question.of(asked)):
        matching = list(filter(condition.holds, matching))
    matching = [node for node in matching if node.rack or not one_rack]
    free = [node for node in matching if not availability.clash(node)]
    together = max(Counter(node.rack if one_rack else "" for node in free).values(), default=0)
    enough = together >= asked["count"]
    sorts = Counter(map(needs.hardware, free)).most_common(MOST_SORTS)
    return {
        "matching": len(matching),
        "free": len(free),
        "must_move": sum(map(availability.must_move, free)),
        "most_in_one_rack": together if one_rack else None,
        "enough": enough,
        "earliest": span.starts
        if enough
        else availability.earliest(matching, asked["count"], one_rack=one_rack),
        "hardware": [{"hardware": sort, "free": count} for sort, count in sorts],
    }
