"""Form controls for a spec's fields, and how their values are read back into a spec.

Nothing here validates: the spec's serializer does, and its errors are handed back to the controls.
Inputs are named by their path, such as `spec.needs.gpus` or `spec.members.0.key`.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django.utils import timezone
from django.utils.dateparse import parse_datetime
from rest_framework import serializers
from rest_framework.fields import empty

from core.errors import Invalid, explain
from core.fields import Given
from core.specs import Values
from core.templatetags.ui import words

Lookup = Callable[[Any], Mapping[str, str]]  # a Reference field's choices, with labels


class Control:
    """One input. `value` is from a spec or as it was typed; `data` is what it puts in a spec."""

    template = "forms/input.html"
    readonly = False
    reloads = False  # other fields' choices depend on it
    decides = False  # its value decides which other fields exist

    def __init__(self, field: Any, name: str, value: Given, lookup: Lookup) -> None:
        self.field, self.name, self.lookup = field, name, lookup
        self.label = label_of(field)
        self.errors: list[str] = []
        self.fill(self.default if value is empty else value)

    def fill(self, value: Given) -> None:
        self.value = "" if value is None else str(value).replace("\r\n", "\n")

    @property
    def default(self) -> Given:
        default = self.field.default
        return None if default is empty or callable(default) else default

    @property
    def type(self) -> str:
        return "number" if isinstance(self.field, serializers.IntegerField) else "text"

    @property
    def blank(self) -> bool:
        return not self.value.strip()

    @property
    def untouched(self) -> bool:
        if isinstance(self.data, list | dict) and self.default:
            return self.data == self.default
        return self.blank or self.data in (self.default, str(self.default))

    @property
    def data(self) -> Given:
        return None if self.blank else self.value

    def replacing(self, before: Given) -> Given:
        """The spec value that changes the field from `before` to this control's `data`."""
        return self.data

    @property
    def invalid(self) -> bool:
        return bool(self.errors)

    def add_errors(self, errors: Any) -> None:
        self.errors += explain(Invalid(errors)).splitlines()


class Moment(Control):
    """Shown and typed in the viewer's zone, and filed with its offset."""

    type = "datetime-local"

    def fill(self, value: Given) -> None:
        super().fill(value)
        self.label += f" ({timezone.get_current_timezone_name()})"
        try:
            moment = parse_datetime(self.value)
            local = timezone.localtime(moment) if moment and moment.tzinfo else moment
        except (ValueError, OverflowError):
            local = None
        self.moment = local and timezone.make_aware(local.replace(tzinfo=None, second=0, microsecond=0))
        if self.moment:
            self.value = self.moment.isoformat()[:16]
            if self.moment.utcoffset() != self.moment.replace(fold=1).utcoffset():
                self.errors.append("The clocks change then, so that time is ambiguous. Choose another hour.")

    @property
    def data(self) -> str | None:
        return self.moment.isoformat() if self.moment else super().data


class Select(Control):
    template = "forms/select.html"

    def fill(self, value: Given) -> None:
        super().fill(value)
        if hasattr(self.field, "choices_for"):
            self.choices = dict(self.lookup(self.field))
        else:
            self.choices = {str(name): label for name, label in self.field.choices.items()}
        if self.value:
            self.choices.setdefault(self.value, self.value)


class Checkbox(Control):
    template = "forms/checkbox.html"

    def fill(self, value: Given) -> None:
        self.checked = value in (True, "true")

    @property
    def blank(self) -> bool:
        return self.checked == bool(self.default)

    @property
    def data(self) -> bool:
        return self.checked


class Checkboxes(Control):
    template = "forms/checkboxes.html"

    def fill(self, value: Given) -> None:
        self.choices = getattr(self.field, "child", self.field).choices
        ticked = set(map(str, value)) if isinstance(value, list | set) else set()
        self.chosen = [choice for choice in self.choices if str(choice) in ticked]

    @property
    def blank(self) -> bool:
        return not self.chosen

    @property
    def data(self) -> list[str]:
        return self.chosen


class Group(Control):
    """The fields of a serializer."""

    template = "forms/group.html"

    def fill(self, value: Given) -> None:
        values = value if isinstance(value, Mapping) else {}
        self.controls = {
            key: control_for(field, f"{self.name}.{key}", values.get(key, empty), self.lookup)
            for key, field in self.field.fields.items()
            if not field.read_only
        }

    @property
    def plain(self) -> list[Control]:
        shown = [control for control in self.controls.values() if not control.field.style.get("advanced")]
        return sorted(shown, key=lambda control: type(control) not in (Control, Moment, Select))

    @property
    def advanced(self) -> list[Control]:
        return [control for control in self.controls.values() if control.field.style.get("advanced")]

    @property
    def unfolded(self) -> bool:
        return any(control.invalid or not control.untouched for control in self.advanced)

    @property
    def blank(self) -> bool:
        return all(control.untouched for control in self.controls.values())

    @property
    def data(self) -> Values | None:
        return {key: control.data for key, control in self.controls.items() if not control.untouched} or None

    def replacing(self, before: Given) -> Values | None:
        # Fields that a spec leaves out keep their values, so those that were emptied need a null.
        if self.blank:
            return None
        before = before or {}
        said = [*before, *(self.data or {})]
        return {key: self.controls[key].replacing(before.get(key)) for key in said}

    @property
    def invalid(self) -> bool:
        return bool(self.errors) or any(control.invalid for control in self.controls.values())

    def add_errors(self, errors: object) -> None:
        for key, found in by_place(errors):
            if key in self.controls:
                self.controls[key].add_errors(found)
            else:
                super().add_errors({key: found})


class Rows(Control):
    """A list, with a control per item. Blank entries are dropped, so error indexes match what is shown."""

    template = "forms/rows.html"

    def fill(self, value: Given) -> None:
        self.entries: list[Control] = []
        for item in value if isinstance(value, list) else []:
            if not (entry := self.entry(item)).blank:
                self.entries.append(entry)

    def entry(self, value: Given = empty) -> Control:
        entry = control_for(self.field.child, f"{self.name}.{len(self.entries)}", value, self.lookup)
        entry.label = f"{self.label} {len(self.entries) + 1}"
        return entry

    @property
    def blank(self) -> bool:
        return not self.entries

    @property
    def data(self) -> Given:
        return [entry.data for entry in self.entries]

    @property
    def invalid(self) -> bool:
        return bool(self.errors) or any(entry.invalid for entry in self.entries)

    def add_errors(self, errors: object) -> None:
        for place, found in by_place(errors):
            if entry := self.entry_at(place):
                entry.add_errors(found)
            else:
                super().add_errors({place: found})

    def entry_at(self, place: int | str) -> Control | None:
        return {str(index): entry for index, entry in enumerate(self.entries)}.get(str(place))


class Pair(Control):
    """One entry of a mapping."""

    template = "forms/pair.html"

    def fill(self, value: Given) -> None:
        typed = value if isinstance(value, Mapping) else {}
        self.key = str(typed.get("key", "")).strip()
        self.inner = control_for(
            self.field.child, f"{self.name}.value", typed.get("value", empty), self.lookup
        )

    @property
    def blank(self) -> bool:
        return not self.key and (self.inner.untouched or isinstance(self.inner, Select))


class Pairs(Rows):
    def fill(self, value: Given) -> None:
        if isinstance(value, Mapping):
            value = [{"key": key, "value": item} for key, item in value.items()]
        super().fill(value)
        seen = set()
        for pair in self.pairs:
            if not pair.key or pair.key in seen:
                pair.errors.append(f"{pair.key} is listed twice." if pair.key else "This needs a name.")
            seen.add(pair.key)

    def entry(self, value: Given = None) -> Pair:
        pair = Pair(self.field, f"{self.name}.{len(self.entries)}", value, self.lookup)
        pair.label = f"{self.label} {len(self.entries) + 1}"
        pair.inner.label = f"{pair.label}: {self.field.child.label or 'value'}"
        return pair

    @property
    def pairs(self) -> list[Pair]:
        return [entry for entry in self.entries if isinstance(entry, Pair)]

    @property
    def data(self) -> Values:
        return {pair.key: "" if pair.inner.data is None else pair.inner.data for pair in self.pairs}

    def entry_at(self, place: int | str) -> Control | None:
        return next((pair for pair in self.pairs if pair.key == place), None)


def control_for(field: object, name: str, value: Given, lookup: Lookup) -> Control:
    shape: type[Control]
    match field:
        case serializers.MultipleChoiceField() | serializers.ListField(child=serializers.ChoiceField()):
            shape = Checkboxes
        case serializers.ListField() | serializers.ListSerializer():
            shape = Rows
        case serializers.DictField():
            shape = Pairs
        case serializers.Serializer():
            shape = Group
        case serializers.BooleanField():
            shape = Checkbox
        case serializers.DateTimeField():
            shape = Moment
        case _:
            shape = Select if hasattr(field, "choices_for") or hasattr(field, "choices") else Control
    return shape(field, name, value, lookup)


def by_place(errors: Any) -> Iterable[tuple[Any, Any]]:
    """Normalise DRF's errors: a dict by name or index, a list per item, or messages about the whole value."""
    if isinstance(errors, Mapping):
        return errors.items()
    is_about_whole = all(isinstance(error, str) for error in errors)
    return [("non_field_errors", errors)] if is_about_whole else enumerate(errors)


def label_of(field: serializers.Field) -> str:
    """The explicit label, or else our own: DRF's default would write "Gpus" for "GPUs"."""
    name = field.field_name or ""
    return words(name) if field.label in (None, name.replace("_", " ").capitalize()) else str(field.label)
