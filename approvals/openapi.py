"""Describes every kind's spec in the OpenAPI document."""

from collections.abc import Iterator
from functools import cache

from drf_spectacular.extensions import OpenApiSerializerFieldExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.utils import Direction
from rest_framework import serializers

from approvals.changes import Switches
from core.kinds import Kind, kinds
from core.specs import Spec, Values


class Changes(serializers.ListField):
    """The specs of a request. Planning validates them."""


class StoredSpec(serializers.Field):
    """A record's spec or, given a name, one of its fields."""

    def __init__(self, kind: str, name: str = "") -> None:
        super().__init__()
        self.kind, self.name = kind, name


@cache
def _named(spec: type[Spec], name: str) -> type[Spec]:
    return type(name, (spec,), {})


def _fields(spec: type[Spec], name: str, schema: AutoSchema) -> dict[str, Values]:
    """All are optional: a change may leave any out, and members see only some of a site record's."""
    component = schema.resolve_serializer(_named(spec, name)(), "response")
    del schema.registry[component]
    return {name: _optional(field) for name, field in component.schema["properties"].items()}


def _variants(kind: Kind, schema: AutoSchema) -> Iterator[tuple[str, dict[str, Values]]]:
    for variant, spec in kind.specs().items():
        yield variant, _fields(spec, _title(variant, kind.name, "fields"), schema)


def _title(*words: str) -> str:
    return " ".join(words).title().replace("-", "").replace(" ", "")


def _component(name: str, described: Values, schema: AutoSchema) -> Values:
    """Adds it to the document, and returns a reference to it."""
    component = ResolvedComponent(name, ResolvedComponent.SCHEMA, {"type": "object", **described}, name)
    schema.registry.register_on_missing(component)
    return component.ref


def _optional(field: Values) -> Values:
    """Make a field nullable and drop its default, which a client would send, overwriting the stored value."""
    optional = {key: value for key, value in field.items() if key != "default"} | {"nullable": True}
    if "$ref" in optional:  # OpenAPI ignores the siblings of a $ref
        optional["allOf"] = [{"$ref": optional.pop("$ref")}]
    return optional | ({"enum": [*field["enum"], None]} if "enum" in field else {})


def _change(kind: Kind, variant: str, fields: dict[str, Values]) -> Values:
    if variant in fields.get(kind.variant_field, {}).get("enum", ()):
        fields[kind.variant_field]["enum"] = [variant]
    return {
        "description": f"{type(kind).__doc__} A field left out keeps its value, and null clears it.",
        "properties": {"kind": {"type": "string", "enum": [kind.name]}, **fields},
        "required": ["kind"],
        "additionalProperties": False,
    }


class ChangesSchema(OpenApiSerializerFieldExtension):
    target_class = Changes

    def map_serializer_field(self, auto_schema: AutoSchema, direction: Direction) -> Values:
        switches = auto_schema.resolve_serializer(Switches(), direction).schema["properties"]
        changes = [
            _component(
                _title(variant, kind.name, "change"), _change(kind, variant, fields | switches), auto_schema
            )
            for kind in kinds.values()
            for variant, fields in _variants(kind, auto_schema)
        ]
        return {"type": "array", "items": {"anyOf": changes}}


class StoredSpecSchema(OpenApiSerializerFieldExtension):
    target_class = StoredSpec

    def map_serializer_field(self, auto_schema: AutoSchema, direction: Direction) -> Values:
        """One type has the fields of all variants, since a pool's spec does not say which it is."""
        fields: dict[str, Values] = {}
        for _, more in _variants(kinds[self.target.kind], auto_schema):
            fields = more | fields
        if self.target.name:
            return fields[self.target.name]
        return _component(_title(self.target.kind, "spec"), {"properties": fields}, auto_schema)
