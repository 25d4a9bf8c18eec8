"""The fields that every target has."""

from typing import Unpack

from rest_framework import serializers

from core.fields import (
    ADVANCED,
    Choice,
    Flag,
    ListOf,
    Matching,
    Name,
    Number,
    OptionalNumber,
    Text,
    TextOptions,
)
from core.specs import Spec
from sync.types import target_types
from sync.windows import EXAMPLE, parse

GRACE_HOURS = 72


class CredentialsFile(Matching):
    """The name of a file in the credentials folder. Its content never enters the database."""

    def __init__(self, **options: Unpack[TextOptions]) -> None:
        rule = "Give the name of a file in the credentials folder, not a path or its content."
        super().__init__(r"^\w[\w.-]*\Z", rule, **options | {"max_length": 100})


class TargetSpec(Spec):
    name = Name()
    type = Choice([])
    observe_only = Flag(default=False, help_text="Read it, and never write to it.")
    repair_drift = Flag(default=True, help_text="Put back what others change in our fields.", style=ADVANCED)
    interval = Number(
        default=30,
        min_value=1,
        max_value=86400,
        help_text="Seconds between full passes. Discovery runs half as often.",
        style=ADVANCED,
    )
    grace_hours = OptionalNumber(
        label="Grace (hours)",
        min_value=0,
        max_value=24 * 365,
        help_text=f"How long a pending renewal keeps a pool's nodes past its end. By default, {GRACE_HOURS}.",
        style=ADVANCED,
    )
    change_windows = ListOf(
        Text(parse, max_length=200, style={"placeholder": EXAMPLE}),
        max_length=50,
        required=False,
        help_text="When writes that disturb running work may be made. With none, at any time.",
        style=ADVANCED,
    )

    def get_fields(self) -> dict[str, serializers.Field]:
        return super().get_fields() | {"type": Choice(sorted(target_types))}
