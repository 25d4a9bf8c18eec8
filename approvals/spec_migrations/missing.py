"""Compares the specs in the code with what the migrations say of them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from django.db.migrations import Migration
from django.db.migrations.loader import MigrationLoader

from approvals.spec_migrations.operations import SpecOperation
from approvals.spec_migrations.schema import Fields, Schema, needs_converting, needs_value


def spec_migrations() -> list[Migration]:
    """Those that have operations on specs, in the order in which they run."""
    graph = MigrationLoader(None).graph
    keys = dict.fromkeys(key for leaf in graph.leaf_nodes() for key in graph.forwards_plan(leaf))
    migrations = [graph.nodes[key] for key in keys]
    return [one for one in migrations if any(isinstance(op, SpecOperation) for op in one.operations)]


def schema_after(migrations: list[Migration]) -> Schema:
    """Raises ValueError, which names the operation that does not fit."""
    schema: Schema = {}
    for migration in migrations:
        for operation in migration.operations:
            if isinstance(operation, SpecOperation):
                try:
                    operation.schema_forwards(schema)
                except ValueError as error:
                    raise ValueError(f"{migration}: {operation.describe()}: {error}.") from None
    return schema


def missing_operations(old: Schema, new: Schema) -> Iterator[str]:
    """As Python source. A change that all of a kind's variants share is one operation."""
    changes: dict[str, dict[str, list[str]]] = defaultdict(dict)  # by kind and variant
    for (kind, variant), fields in old.items():
        changes[kind][variant] = list(_changes(kind, fields, new.get((kind, variant), {})))
    for by_variant in changes.values():
        for call in dict.fromkeys(chain(*by_variant.values())):
            variants = [variant for variant, calls in by_variant.items() if call in calls]
            for variant in [""] if len(variants) == len(by_variant) else variants:
                yield f"{call}{_only(variant)})"
    for (kind, variant), fields in new.items():  # last, so that the changes above don't apply to them
        if (kind, variant) not in old:
            yield f"CreateSpec({kind!r}, {fields!r}{_only(variant)})"


def _changes(kind: str, old: Fields, new: Fields) -> Iterator[str]:
    """Each call lacks its closing bracket, so that a variant can follow."""
    removed = [path for path in old if path not in new]
    for path in removed:
        if not any(path.startswith(f"{parent}.") for parent in removed):
            yield f"RemoveSpecField({kind!r}, {path!r}"
    for path, type in new.items():
        was = old.get(path, "")
        arguments = f"{kind!r}, {path!r}, {type!r}{', value=VALUE' if needs_value(was, type) else ''}"
        if not was:
            yield f"AddSpecField({arguments}"
        elif needs_converting(was, type):
            yield f"AlterSpecField({arguments}, convert=FUNCTION"
        elif was != type:
            yield f"AlterSpecField({arguments}"


def _only(variant: str) -> str:
    return f", variant={variant!r}" if variant else ""
