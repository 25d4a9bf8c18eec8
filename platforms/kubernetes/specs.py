"""Spec fields that hold Kubernetes' own syntax."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rest_framework import serializers

from core.errors import Invalid
from platforms.kubernetes import syntax

MOST_ENTRIES = 200


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except syntax.Malformed as error:
        raise Invalid(str(error)) from error


class Checked(serializers.CharField):
    """Text that a function of `syntax` accepts. What that returns, if anything, is the tidy spelling."""

    def __init__(self, check: Callable[[str], object], **kwargs: Any) -> None:
        super().__init__(max_length=2000, **kwargs)
        self.check = check

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data)
        with _reported():
            return str(self.check(text) or text)


def _tidy_selector(text: str) -> str:
    return syntax.format_selector(syntax.parse_selector(text))


class Selector(Checked):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(_tidy_selector, **kwargs)

    def to_internal_value(self, data: Any) -> str:
        if isinstance(data, dict):
            data = ",".join(f"{key}={'' if value is None else value}" for key, value in data.items())
        return super().to_internal_value(data)


class Entries(serializers.DictField):
    """Labels, annotations or quotas: text by key, each pair passing `check`."""

    def __init__(self, check: Callable[[str, str], None], **kwargs: Any) -> None:
        value = serializers.CharField(allow_blank=True, allow_null=True, max_length=4000)
        super().__init__(child=value, **{"required": False, **kwargs})
        self.check = check

    def to_internal_value(self, data: Any) -> dict[str, str]:
        if isinstance(data, dict) and len(data) > MOST_ENTRIES:
            raise Invalid(f"Give at most {MOST_ENTRIES}.")
        if isinstance(data, dict) and any(isinstance(value, float) for value in data.values()):
            raise Invalid("Put a number with a decimal point in quotes, or 1.10 would become 1.1.")
        entries = {key: value or "" for key, value in super().to_internal_value(data).items()}
        with _reported():
            for key, value in entries.items():
                self.check(key, value)
        return entries


class NamespaceName(serializers.RegexField):
    def __init__(self, **kwargs: Any) -> None:
        message = "Use up to 63 lower-case letters, digits and hyphens, with a letter or digit at each end."
        pattern = re.compile(rf"^{syntax.DNS_LABEL.pattern}\Z")
        super().__init__(pattern, **{"error_messages": {"invalid": message}, **kwargs})
