"""Spec fields that hold Kubernetes' own syntax."""

import re
from collections.abc import Callable
from typing import Unpack

from core.errors import Invalid
from core.fields import Given, MapOf, Matching, Options, Text, TextOptions, reported
from platforms.kubernetes import syntax

MOST_ENTRIES = 200


class Checked(Text):
    """Text validated by a function of `syntax`. If that returns a value, it replaces the text."""

    def __init__(self, check: Callable[[str], object], **options: Unpack[TextOptions]) -> None:
        super().__init__(lambda text: str(check(text) or text), **options | {"max_length": 2000})


def _tidy_selector(text: str) -> str:
    return syntax.format_selector(syntax.parse_selector(text))


class Selector(Checked):
    def __init__(self, **options: Unpack[TextOptions]) -> None:
        super().__init__(_tidy_selector, **options)

    def to_internal_value(self, data: Given) -> str:
        if isinstance(data, dict):
            data = ",".join(f"{key}={'' if value is None else value}" for key, value in data.items())
        return super().to_internal_value(data)


class Entries(MapOf[str]):
    """Labels, annotations or quotas: text by key, each pair passing `check`."""

    def __init__(self, check: Callable[[str, str], None], **options: Unpack[Options]) -> None:
        value = Text(allow_blank=True, allow_null=True, max_length=4000)
        super().__init__(value, **options | {"required": False})
        self.check = check

    def to_internal_value(self, data: Given) -> dict[str, str]:
        if isinstance(data, dict) and len(data) > MOST_ENTRIES:
            raise Invalid(f"Give at most {MOST_ENTRIES}.")
        if isinstance(data, dict) and any(isinstance(value, float) for value in data.values()):
            raise Invalid("Put a number with a decimal point in quotes, or 1.10 would become 1.1.")
        entries = {key: value or "" for key, value in super().to_internal_value(data).items()}
        with reported():
            for key, value in entries.items():
                self.check(key, value)
        return entries


class NamespaceName(Matching):
    def __init__(self, **options: Unpack[TextOptions]) -> None:
        message = "Use up to 63 lower-case letters, digits and hyphens, with a letter or digit at each end."
        pattern = re.compile(rf"^{syntax.DNS_LABEL.pattern}\Z")
        super().__init__(pattern, message, **options)
