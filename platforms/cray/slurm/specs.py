"""Fields that Slurm's specs share."""

from collections.abc import Callable
from typing import Any

from rest_framework import serializers

from core.errors import Invalid
from core.specs import Values
from platforms.cray.slurm import ranges, values


class Ranges(serializers.CharField):
    def __init__(self, parse: Callable[[str], list[range]], **options: Any) -> None:
        super().__init__(max_length=10_000, required=False, **options)
        self.parse = parse

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(",".join(map(str, data)) if isinstance(data, list) else data)
        try:
            self.parse(text)
        except ValueError as error:
            raise Invalid(str(error)) from error
        return ",".join(ranges.parts(text))


class Settings(serializers.DictField):
    """Nested as in the manifest, or under dotted paths. It is stored under dotted paths."""

    def __init__(self, help_text: str, **options: Any) -> None:
        child = serializers.JSONField(allow_null=True, style={"rows": 1})
        super().__init__(child=child, required=False, help_text=help_text, **options)

    def to_internal_value(self, data: Any) -> Values:
        if not isinstance(data, dict):
            raise Invalid("Give settings and their values, such as {pxc.data.storage: 50Gi}.")
        settings, errors = {}, {}
        for path, value in values.flattened(data).items():
            try:
                settings[path] = values.cleaned(path, value)
            except ValueError as error:
                errors[path] = [str(error)]
        if errors:
            raise Invalid(errors)
        return settings
