"""Set-based helpers for work on thousands of rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

import orjson
from django.db import connections, models

T = TypeVar("T")
Rows = TypeVar("Rows", bound=models.QuerySet)


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


class OneOf(models.Lookup):
    """Like `__in`, with all values in one parameter. One each is slow, and SQLite stops at 32,766."""

    prepare_rhs = False

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, params = self.process_lhs(compiler, connection)
        return f"{column} = ANY(%s)", [*params, self.rhs]

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, params = self.process_lhs(compiler, connection)
        return f"{column} IN (SELECT value FROM json_each(%s))", [*params, orjson.dumps(self.rhs).decode()]


def among(queryset: Rows, field: str, values: Iterable[int | str | None]) -> Rows:
    """The rows whose `field` is one of any number of ids or names."""
    listed = list(values)
    return queryset.filter(OneOf(models.F(field), listed)) if listed else queryset.none()


def update(rows: Sequence[models.Model], names: Sequence[str]) -> None:
    """Save these fields of many rows. Django's `bulk_update` builds a CASE a field, which is far slower."""
    if not rows:
        return
    meta, connection = rows[0]._meta, connections["default"]
    quote = connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if field.name in names]
    assignments = ", ".join(f"{quote(str(field.column))} = %s" for field in fields)
    with connection.cursor() as cursor:
        cursor.executemany(
            f"UPDATE {quote(meta.db_table)} SET {assignments} WHERE {quote(str(meta.pk.column))} = %s",
            [
                [*(f.get_db_prep_save(getattr(row, f.attname), connection) for f in fields), row.pk]
                for row in rows
            ],
        )
