"""Each operation changes the schema that `tenantry checkspecs` expects, and the specs that are stored."""

from collections.abc import Callable, Iterator
from typing import Any

from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState

from approvals.spec_migrations.schema import Fields, Schema, fits, needs_converting, needs_value
from approvals.spec_migrations.stored import StoredSpecs
from core.specs import Values, as_json


class SpecOperation(Operation):
    """`variant` limits it to targets of one type, or to the records on them."""

    reversible = False  # the way back is the backup
    reduces_to_sql = False

    def __init__(self, kind: str, variant: str) -> None:
        self.kind, self.variant = kind, variant

    def schema_forwards(self, schema: Schema) -> None:
        """Raises ValueError if the operation does not fit the schema that earlier ones leave."""
        raise NotImplementedError

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        """No model changes."""


class CreateSpec(SpecOperation):
    """Declare a new kind or variant, of which nothing is stored yet."""

    def __init__(self, kind: str, fields: Fields, *, variant: str = "") -> None:
        super().__init__(kind, variant)
        self.fields = fields

    def describe(self) -> str:
        return f"Create the spec of {self.kind} {self.variant}".strip()

    def schema_forwards(self, schema: Schema) -> None:
        if (self.kind, self.variant) in schema:
            raise ValueError("an earlier migration has created it")
        schema[self.kind, self.variant] = dict(self.fields)

    def database_forwards(self, *arguments: object) -> None:  # type: ignore[override]
        pass


class FieldOperation(SpecOperation):
    """`path` has dots between the names of nested fields, and `*` for each item of a list or a map."""

    verb: str

    def __init__(self, kind: str, path: str, *, variant: str = "") -> None:
        super().__init__(kind, variant)
        self.path = path
        *self.parents, self.name = path.split(".")

    def change_fields(self, fields: Fields) -> None:
        raise NotImplementedError

    def change_values(self, values: Values, *, is_whole: bool) -> None:
        """Edit the map that has the field. In a spec that is not whole, a field left out keeps its value."""
        raise NotImplementedError

    def describe(self) -> str:
        return f"{self.verb} the field {self.path} of {self.kind} {self.variant}".strip()

    def schema_forwards(self, schema: Schema) -> None:
        found = [key for key in schema if key[0] == self.kind and self.variant in ("", key[1])]
        if not found:
            raise ValueError("no earlier migration creates that spec: depend on the one that does")
        for key in found:
            self.change_fields(schema[key])

    def database_forwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        StoredSpecs(from_state.apps, self.kind, self.variant).rewrite(self._change_spec)

    def _change_spec(self, spec: Values, is_whole: bool) -> None:
        for values in _maps_at(spec, self.parents):
            self.change_values(values, is_whole=is_whole)

    def _require(self, fields: Fields) -> None:
        if self.path not in fields:
            raise ValueError("there is no such field; if only one variant has it, name that")

    def _take(self, fields: Fields) -> Fields:
        """Take the field out of a schema, with those inside it. Returns them."""
        self._require(fields)
        return {path: fields.pop(path) for path in list(fields) if f"{path}.".startswith(f"{self.path}.")}


class AddSpecField(FieldOperation):
    """`value` is what stored specs get. Choose the one under which they mean what they did."""

    verb = "Add"

    def __init__(self, kind: str, path: str, type: str, *, value: object = None, variant: str = "") -> None:
        super().__init__(kind, path, variant=variant)
        self.type, self.value = type, as_json(value)

    def change_fields(self, fields: Fields) -> None:
        if self.path in fields:
            raise ValueError("that field exists already")
        self._set_type(fields)

    def change_values(self, values: Values, *, is_whole: bool) -> None:
        if is_whole and self.value is not None:
            values.setdefault(self.name, self.value)

    def _set_type(self, fields: Fields) -> None:
        if needs_value(fields.get(self.path, ""), self.type) and self.value is None:
            raise ValueError("the field is always set, so give a value for the specs that lack it")
        if self.value is not None and not fits(self.value, self.type):
            raise ValueError(f"the value {self.value!r} is not of the type {self.type}")
        fields[self.path] = self.type


class AlterSpecField(AddSpecField):
    """Change a field's type. `convert` is given each stored value, and a request's as it was typed."""

    verb = "Alter"

    def __init__(
        self,
        kind: str,
        path: str,
        type: str,
        *,
        convert: Callable[[Any], object] | None = None,
        value: object = None,
        variant: str = "",
    ) -> None:
        super().__init__(kind, path, type, value=value, variant=variant)
        self.convert = convert

    def change_fields(self, fields: Fields) -> None:
        self._require(fields)
        if needs_converting(fields[self.path], self.type) and not self.convert:
            raise ValueError("the type changes, so give a function to convert the stored values")
        self._set_type(fields)

    def change_values(self, values: Values, *, is_whole: bool) -> None:
        if self.convert and values.get(self.name) is not None:
            values[self.name] = as_json(self.convert(values[self.name]))
        super().change_values(values, is_whole=is_whole)


class RenameSpecField(FieldOperation):
    """`new_name` takes the place of the last name in the path."""

    verb = "Rename"

    def __init__(self, kind: str, path: str, new_name: str, *, variant: str = "") -> None:
        super().__init__(kind, path, variant=variant)
        self.new_name = new_name

    def change_fields(self, fields: Fields) -> None:
        new_path = ".".join([*self.parents, self.new_name])
        if new_path in fields or "." in self.new_name:
            raise ValueError("the new name must be free, and have no dot")
        for path, type in self._take(fields).items():
            fields[new_path + path.removeprefix(self.path)] = type

    def change_values(self, values: Values, *, is_whole: bool) -> None:
        if self.name in values:
            values[self.new_name] = values.pop(self.name)


class RemoveSpecField(FieldOperation):
    verb = "Remove"

    def change_fields(self, fields: Fields) -> None:
        self._take(fields)

    def change_values(self, values: Values, *, is_whole: bool) -> None:
        values.pop(self.name, None)


def _maps_at(value: object, path: list[str]) -> Iterator[Values]:
    if not path:
        if isinstance(value, dict):
            yield value
    elif path[0] == "*" and isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _maps_at(item, path[1:])
    elif isinstance(value, dict):
        yield from _maps_at(value.get(path[0]), path[1:])
