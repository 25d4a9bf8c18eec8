"""The fields of specs. Each validates what people give, and gives the stored value a type when it is read."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, tzinfo
from typing import Any, Generic, Protocol, TypedDict, TypeVar, Unpack

from django.utils import timezone
from rest_framework import serializers

from core import hostlist
from core.errors import Invalid

T = TypeVar("T")
Read = TypeVar("Read", covariant=True)
Given = Any  # a raw value from a file, a form or an API call, before validation
ADVANCED = {"advanced": True}  # a field with this style is folded away in forms
YEARS = range(2000, 2200)


class Options(TypedDict, total=False):
    label: str
    help_text: str
    required: bool
    default: Given
    allow_null: bool
    style: dict[str, Given]
    error_messages: dict[str, Given]


class TextOptions(Options, total=False):
    max_length: int
    allow_blank: bool
    trim_whitespace: bool


class Readable(Protocol[Read]):
    def read(self, stored: Given) -> Read: ...


class Typed(Generic[T]):
    """Makes a field an attribute of `Spec.of(record)`. One that is not set reads as empty."""

    attribute: str
    empty: Callable[[], T]

    def __get__(self, spec: serializers.Serializer | None, owner: type) -> T:
        if spec is None or spec.instance is None:
            return self  # type: ignore[return-value]
        return self.read(spec.instance.get(self.attribute))

    def read(self, stored: Given) -> T:
        return type(self).empty() if stored is None else stored


@contextmanager
def reported() -> Iterator[None]:
    """Show a ValueError's message at the field."""
    try:
        yield
    except ValueError as error:
        raise Invalid(str(error)) from error


class Text(Typed[str], serializers.CharField):
    """`check` raises ValueError to refuse the text. If it returns text, that is stored instead."""

    empty = str

    def __init__(self, check: Callable[[str], object] | None = None, **options: Unpack[TextOptions]) -> None:
        super().__init__(**options)
        self.check = check

    def to_internal_value(self, data: Given) -> str:
        text = super().to_internal_value(data)
        if self.check is None:
            return text
        self.run_validators(text)  # so that the check never sees, or quotes, overlong or unprintable text
        with reported():
            tidy = self.check(text)
        return tidy if isinstance(tidy, str) else text


class Matching(Typed[str], serializers.RegexField):
    """`rule` is what to tell someone whose text does not match."""

    empty = str

    def __init__(
        self, pattern: str | re.Pattern[str], rule: str = "", **options: Unpack[TextOptions]
    ) -> None:
        super().__init__(pattern, **(options | {"error_messages": {"invalid": rule}} if rule else options))


class Name(Matching):
    """A name that every platform accepts as part of its own names."""

    def __init__(self, **options: Unpack[TextOptions]) -> None:
        options.setdefault("max_length", 30)
        rule = "Use lower-case letters, digits and single hyphens, starting with a letter."
        super().__init__(r"^[a-z][a-z0-9]*(-[a-z0-9]+)*\Z", rule, **options)


class HostList(Text):
    """Names with ranges, as text or as a list. It is stored folded; `hostlist.expand` reads it."""

    room = 2 * hostlist.MAX_NAMES  # names left; shared by all of a request's specs that use this field

    def to_internal_value(self, data: Given) -> str:
        if self.room < 0:
            raise Invalid(f"A request's lists may hold {HostList.room:,} names in all.")
        if isinstance(data, list) and all(isinstance(item, str) for item in data):
            data = ",".join(data)
        with reported():
            names = hostlist.expand(super().to_internal_value(data))
        self.room -= len(names)
        return hostlist.fold(names)


class Choice(Typed[str], serializers.ChoiceField):
    empty = str


class Flag(Typed[bool], serializers.BooleanField):
    empty = bool


class Number(Typed[int], serializers.IntegerField):
    """A whole number that is required, or has a default."""

    empty = int


class OptionalNumber(Typed[int | None], serializers.IntegerField):
    empty = type(None)

    def __init__(self, min_value: int = 0, max_value: int = 10**6, **options: Unpack[Options]) -> None:
        super().__init__(min_value=min_value, max_value=max_value, **options | {"required": False})


class Moment(Typed[datetime | None], serializers.DateTimeField):
    def default_timezone(self) -> tzinfo:
        """The site's zone, not the viewer's, so that a spec means the same to requester and approver."""
        return timezone.get_default_timezone()

    def to_internal_value(self, value: Given) -> datetime:
        moment = super().to_internal_value(value)
        if moment.year not in YEARS:
            raise Invalid(f"Give a year from {YEARS[0]} to {YEARS[-1]}.")
        return moment.astimezone(UTC)

    def read(self, stored: Given) -> datetime | None:
        return datetime.fromisoformat(stored) if stored else None


class ListOf(Typed[list[T]], serializers.ListField):
    empty = list

    def __init__(
        self,
        child: Readable[T],
        max_length: int | None = None,
        min_length: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        assert isinstance(child, serializers.Field)
        super().__init__(child=child, max_length=max_length, min_length=min_length, **options)


class MapOf(Typed[dict[str, T]], serializers.DictField):
    def __init__(self, child: Readable[T], **options: Unpack[Options]) -> None:
        self.item = child
        assert isinstance(child, serializers.Field)
        super().__init__(child=child, **options)

    def read(self, stored: Given) -> dict[str, T]:
        if isinstance(self.child, serializers.Serializer):
            return {key: self.item.read(value) for key, value in (stored or {}).items()}
        return stored or {}
