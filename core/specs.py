"""A spec describes one record. Forms, the API, files and undo all go through its serializer."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import orjson
from rest_framework import serializers

from core import hostlist
from core.errors import Invalid

Values = dict[str, Any]
ADVANCED = {"advanced": True}  # a field with this style is folded away in forms


class Spec(serializers.Serializer):
    """A serializer that refuses unknown fields, so that a typing slip never passes for a default."""

    admin_only: set[str] = set()  # the fields that only an admin may set; a subclass adds to them

    def __init_subclass__(cls) -> None:
        cls.admin_only = cls.admin_only.union(*(getattr(base, "admin_only", ()) for base in cls.__bases__))

    def to_internal_value(self, data: Any) -> Values:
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


class Name(serializers.RegexField):
    """A name that every platform accepts as part of its own names."""

    def __init__(self, max_length: int = 30, **kwargs: Any) -> None:
        message = "Use lower-case letters, digits and single hyphens, starting with a letter."
        kwargs.setdefault("error_messages", {"invalid": message})
        super().__init__(r"^[a-z][a-z0-9]*(-[a-z0-9]+)*\Z", max_length=max_length, **kwargs)


class HostList(serializers.CharField):
    """Names with ranges, as text or as a list. It is stored folded; `hostlist.expand` reads it."""

    room = 2 * hostlist.MAX_NAMES  # one field checks all the specs of a request, so this is for them together

    def to_internal_value(self, data: Any) -> str:
        if self.room < 0:
            raise Invalid(f"A request's lists may hold {HostList.room:,} names in all.")
        if isinstance(data, list) and all(isinstance(item, str) for item in data):
            data = ",".join(data)
        try:
            names = hostlist.expand(super().to_internal_value(data))
        except ValueError as error:
            raise Invalid(str(error)) from error
        self.room -= len(names)
        return hostlist.fold(names)


def as_json(value: Any) -> Any:
    """The value as the database will give it back."""
    try:
        text = orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS | orjson.OPT_UTC_Z)
    except orjson.JSONEncodeError as error:
        raise Invalid(f"A value can't be stored: {error}.") from error
    if b"\\u0000" in text:
        raise Invalid("Null characters are not allowed.")
    return orjson.loads(text)
