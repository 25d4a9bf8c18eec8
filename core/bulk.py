"""Set-based helpers for work on thousands of rows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

import orjson
from django.db import connections, models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.sql.compiler import SQLCompiler

T = TypeVar("T")
Rows = TypeVar("Rows", bound=models.QuerySet)


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


class OneOf(models.Lookup):
    """Like `__in`, but with one SQL parameter. A parameter per value is slow, and SQLite allows 32,766."""

    prepare_rhs = False

    def as_postgresql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, list[Any]]:
        column, params = self.process_lhs(compiler, connection)
        return f"{column} = ANY(%s)", [*params, self.rhs]

    def as_sqlite(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, list[Any]]:
        column, params = self.process_lhs(compiler, connection)
        return f"{column} IN (SELECT value FROM json_each(%s))", [*params, _json(self.rhs)]


def among(queryset: Rows, field: str, values: Iterable[int | str | None]) -> Rows:
    """The rows whose `field` is one of any number of ids or names."""
    listed = list(values)
    return queryset.filter(OneOf(models.F(field), listed)) if listed else queryset.none()


def update(rows: Sequence[models.Model], names: Collection[str]) -> None:
    """Save these fields of many rows. Django's `bulk_update` builds a CASE per field and is far slower."""
    if not rows:
        return
    meta = rows[0]._meta
    fields = [field for field in meta.concrete_fields if field.name in names]
    table, columns = meta.db_table, [f'"{field.column}"' for field in fields]
    listed = ", ".join(columns)
    _execute(
        rows,
        [*fields, meta.pk],
        each=f"UPDATE {table} SET ({listed}) = ({', '.join(['%s'] * len(fields))}) WHERE id = %s",
        together=f"UPDATE {table} SET ({listed}) = ROW({', '.join(f'new.{one}' for one in columns)}) "
        f"FROM json_populate_recordset(NULL::{table}, %s) AS new WHERE {table}.id = new.id",
    )


def insert(rows: Sequence[models.Model]) -> None:
    """Like `bulk_create` and several times faster, but it does not set the objects' ids."""
    if not rows:
        return
    meta = rows[0]._meta
    fields = [field for field in meta.concrete_fields if not field.primary_key]
    table, listed = meta.db_table, ", ".join(f'"{field.column}"' for field in fields)
    _execute(
        rows,
        fields,
        each=f"INSERT INTO {table} ({listed}) VALUES ({', '.join(['%s'] * len(fields))})",
        together=f"INSERT INTO {table} ({listed}) "
        f"SELECT {listed} FROM json_populate_recordset(NULL::{table}, %s)",
    )


def _execute(rows: Sequence[models.Model], fields: list[Any], *, each: str, together: str) -> None:
    """SQLite is quickest with a statement for each row, and PostgreSQL with one for all."""
    database, names = connections["default"], [field.attname for field in fields]
    with database.cursor() as cursor:
        if database.vendor == "sqlite":
            columns = [_for_sqlite(field, map(attrgetter(field.attname), rows), database) for field in fields]
            cursor.executemany(each, list(zip(*columns, strict=True)))
            return
        for batch in batched(rows, 5000):
            cursor.execute(together, [_json([{name: getattr(row, name) for name in names} for row in batch])])


def _for_sqlite(
    field: models.Field, values: Iterable[object], database: BaseDatabaseWrapper
) -> Iterable[Any]:
    if isinstance(field, models.JSONField):
        return (None if value is None else _json(value) for value in values)
    if isinstance(field, models.DateTimeField):
        return map(cache(database.ops.adapt_datetimefield_value), values)
    return values


def _json(value: object) -> str:
    return orjson.dumps(value, list, orjson.OPT_NON_STR_KEYS).decode()
