"""A spec describes one record. Forms, the API, files and undo all go through its serializer."""

import hashlib
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Self

import orjson
from rest_framework import serializers

from core.errors import Invalid
from core.fields import Given, Typed
from core.models import Record

Values = dict[str, Any]


class Spec(serializers.Serializer):
    """A serializer that refuses unknown fields, so that a typo can't silently fall back to a default."""

    admin_only: set[str] = set()  # the fields that only an admin may set; a subclass adds to them
    attribute: str

    def __init_subclass__(cls) -> None:
        cls.admin_only = set(cls.admin_only).union(
            *(getattr(base, "admin_only", ()) for base in cls.__bases__)
        )
        for name, field in cls._declared_fields.items():  # DRF removed these from the class
            if isinstance(field, Typed | Spec):
                field.attribute = name
                setattr(cls, name, field)

    @classmethod
    def of(cls, source: Record | Values | None) -> Self:
        """A stored spec, whose fields are then attributes with types: `PoolSpec.of(pool).count`."""
        spec = object.__new__(cls)  # building a whole serializer would take thirty times as long
        spec.instance = (source.spec if isinstance(source, Record) else source) or {}
        return spec

    def __get__(self, spec: "Spec | None", owner: type) -> Self:
        """Read this spec as a nested field of another."""
        return self if spec is None or spec.instance is None else self.of(spec.instance.get(self.attribute))

    def read(self, stored: Given) -> Self:
        return self.of(stored)

    def has(self, name: str) -> bool:
        """Whether a field is set, even if it is empty."""
        return name in (self.instance or ())

    def to_internal_value(self, data: Given) -> Values:
        if isinstance(data, Mapping):
            if unknown := [str(name) for name in data if name not in self.fields]:
                raise Invalid({name[:100]: [self._unknown(name[:100])] for name in unknown[:20]})
            data = {name: value for name, value in data.items() if value is not None}
        return super().to_internal_value(data)

    def _unknown(self, name: str) -> str:
        close = get_close_matches(name, list(self.fields), n=1)
        return f"No such field. Did you mean {close[0]}?" if close else "No such field here."

    def merged(self, before: Values, given: Values) -> Values:
        """Fields left out keep their values, inside nested specs too. Null clears one."""
        values = {**before, **given}
        for name in before.keys() & given.keys():
            if isinstance(field := self.fields.get(name), Spec) and isinstance(given[name], dict):
                values[name] = field.merged(before[name], given[name])
        return values


def as_json(value: object) -> Any:
    """The value as the database will give it back."""
    try:
        text = orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS | orjson.OPT_UTC_Z)
    except orjson.JSONEncodeError as error:
        raise Invalid(f"A value can't be stored: {error}.") from error
    if b"\\u0000" in text:
        raise Invalid("Null characters are not allowed.")
    return orjson.loads(text)


def digest_of(value: object) -> str:
    """Digests are stored, so this must give the same in every release."""
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()
