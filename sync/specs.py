"""The fields that every target has."""

from typing import Any

from rest_framework import serializers

from core.specs import ADVANCED, Name, Spec
from sync.types import target_types
from sync.windows import EXAMPLE, WindowField

GRACE_HOURS = 72


class CredentialsFile(serializers.RegexField):
    """The name of a file in the credentials folder. Its content never enters the database."""

    def __init__(self, **kwargs: Any) -> None:
        message = "Give the name of a file in the credentials folder, not a path or its content."
        super().__init__(
            r"^\w[\w.-]*\Z", max_length=100, **{"error_messages": {"invalid": message}, **kwargs}
        )


class TargetSpec(Spec):
    name = Name()
    type = serializers.ChoiceField([])
    observe_only = serializers.BooleanField(default=False, help_text="Read it, and never write to it.")
    repair_drift = serializers.BooleanField(
        default=True, help_text="Put back what others change in our fields.", style=ADVANCED
    )
    interval = serializers.IntegerField(
        default=30,
        min_value=1,
        max_value=86400,
        help_text="Seconds between full passes. Discovery runs half as often.",
        style=ADVANCED,
    )
    grace_hours = serializers.IntegerField(
        label="Grace (hours)",
        min_value=0,
        max_value=24 * 365,
        required=False,
        help_text=f"How long a pending renewal keeps a pool's nodes past its end. By default, {GRACE_HOURS}.",
        style=ADVANCED,
    )
    change_windows = serializers.ListField(
        child=WindowField(max_length=200, style={"placeholder": EXAMPLE}),
        max_length=50,
        required=False,
        help_text="When writes that disturb running work may be made. With none, at any time.",
        style=ADVANCED,
    )

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"type": serializers.ChoiceField(sorted(target_types))}
