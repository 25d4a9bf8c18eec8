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


def _variants(kind: Kind, schema: AutoSchema) -> Iterator[tuple[str, ResolvedComponent]]:
    for variant, spec in (kind.variants() or {"": kind.spec}).items():
        name = f"{variant} {kind.name} spec".title().replace("-", "").replace(" ", "")
        component = schema.resolve_serializer(_named(spec, name)(), "response")
        # A change may leave any field out, and members see only some fields of the site's records.
        component.schema.pop("required", None)
        yield variant, component


def _optional(field: Values) -> Values:
    """Make a field nullable and drop its default, which a client would send, overwriting the stored value."""
    optional = {key: value for key, value in field.items() if key != "default"} | {"nullable": True}
    if "$ref" in optional:  # OpenAPI ignores the siblings of a $ref
        optional["allOf"] = [{"$ref": optional.pop("$ref")}]
    return optional | ({"enum": [*field["enum"], None]} if "enum" in field else {})


def _change(kind: Kind, variant: str, spec: ResolvedComponent, switches: Values) -> ResolvedComponent:
    fields = {name: _optional(field) for name, field in spec.schema["properties"].items()} | switches
    if kind.variant_field in fields and variant in fields[kind.variant_field].get("enum", ()):
        fields[kind.variant_field]["enum"] = [variant]
    schema = {
        "type": "object",
        "description": f"{type(kind).__doc__} A field left out keeps its value, and null clears it.",
        "properties": {"kind": {"type": "string", "enum": [kind.name]}, **fields},
        "required": ["kind"],
        "additionalProperties": False,
    }
    name = spec.name.removesuffix("Spec") + "Change"
    return ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, name)


class ChangesSchema(OpenApiSerializerFieldExtension):
    target_class = Changes

    def map_serializer_field(self, auto_schema: AutoSchema, direction: Direction) -> Values:
        switches = auto_schema.resolve_serializer(Switches(), direction).schema["properties"]
        changes = [
            _change(kind, variant, spec, switches)
            for kind in kinds.values()
            for variant, spec in _variants(kind, auto_schema)
        ]
        for change in changes:
            auto_schema.registry.register_on_missing(change)
        return {"type": "array", "items": {"anyOf": [change.ref for change in changes]}}


class StoredSpecSchema(OpenApiSerializerFieldExtension):
    target_class = StoredSpec

    def map_serializer_field(self, auto_schema: AutoSchema, direction: Direction) -> Values:
        specs = [spec for _, spec in _variants(kinds[self.target.kind], auto_schema)]
        if name := self.target.name:
            field = next(one.schema["properties"][name] for one in specs if name in one.schema["properties"])
            return _optional(field)
        return {"anyOf": [spec.ref for spec in specs]} if len(specs) > 1 else specs[0].ref
