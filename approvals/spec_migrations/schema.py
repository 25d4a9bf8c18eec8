"""The fields that specs have, in the words that migrations use for them."""

from collections.abc import Iterator
from numbers import Real

from rest_framework import serializers

from core.kinds import kinds

Fields = dict[str, str]  # each field's type, by its path: {"quota": "spec", "quota.gpus": "integer"}
Schema = dict[tuple[str, str], Fields]  # by kind and variant

# Ends the type of a field that is required or has a default, so that code may rely on finding it.
ALWAYS_SET = ", always set"
TYPES: dict[type[serializers.Field], str] = {
    serializers.Serializer: "spec",
    serializers.BooleanField: "boolean",
    serializers.IntegerField: "integer",
    serializers.FloatField: "number",
    serializers.DateTimeField: "time",
    serializers.DurationField: "duration",
    serializers.MultipleChoiceField: "list of text",
    serializers.JSONField: "anything",
}
JSON_TYPES = {"spec": dict, "map": dict, "list": list, "boolean": bool, "integer": int, "number": Real}


def needs_value(old_type: str, new_type: str) -> bool:
    return new_type.endswith(ALWAYS_SET) and not old_type.endswith(ALWAYS_SET)


def needs_converting(old_type: str, new_type: str) -> bool:
    return old_type.removesuffix(ALWAYS_SET) != new_type.removesuffix(ALWAYS_SET)


def fits(value: object, type: str) -> bool:
    """Whether a JSON value is of this type, as far as its outermost level shows."""
    outermost = type.removesuffix(ALWAYS_SET).split()[0]
    return outermost == "anything" or isinstance(value, JSON_TYPES.get(outermost, str))


def in_code() -> Schema:
    return {
        (kind.name, variant): dict(_fields(spec()))
        for kind in kinds.values()
        for variant, spec in sorted(kind.specs().items())
    }


def _fields(spec: serializers.Serializer, prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, field in spec.fields.items():
        suffix = ALWAYS_SET if field.required or field.default is not serializers.empty else ""
        path, containers = prefix + name, ""
        inner_prefix = f"{path}."
        while isinstance(field, serializers.ListField | serializers.ListSerializer | serializers.DictField):
            containers += "map of " if isinstance(field, serializers.DictField) else "list of "
            inner_prefix += "*."
            field = field.child  # type: ignore[assignment]
        item = next((word for cls, word in TYPES.items() if isinstance(field, cls)), "text")
        yield path, containers + item + suffix
        if isinstance(field, serializers.Serializer):
            yield from _fields(field, inner_prefix)
