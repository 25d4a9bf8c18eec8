"""One description of a list serves its page, its API route and its CSV export."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from itertools import chain, product
from operator import itemgetter, or_
from typing import Any

import orjson
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from core import tables
from core.bulk import among, batched
from core.errors import Invalid
from core.models import User
from core.pages import ListPage
from core.registry import Registry

Row = dict[str, Any]
Params = Mapping[str, str]
CSV_BATCH = 1000


@dataclass(frozen=True)
class Column:
    """`source` is the ORM path, by default the name. With None, `Listing.complete` fills the column."""

    name: str
    type: object = str  # a type hint, or a serializer field; the OpenAPI document shows it
    source: str | None = ""
    sorted_by: str = ""  # the ORM path to sort by, if not `source`
    link: Callable[[Any], str] | None = None  # returns the URL that a value links to

    @property
    def label(self) -> str:
        words = self.name.replace("_", " ").capitalize()
        return (
            words.replace("pu", "PU").replace("gib", "GiB") if words[1:3] == "pu" or "gib" in words else words
        )

    @property
    def path(self) -> str:
        return self.source or self.name

    @property
    def is_nested(self) -> bool:
        return self.type not in (str, int, float, bool, datetime)

    @property
    def sortable(self) -> bool:
        return self.source is not None and not self.is_nested


@dataclass(frozen=True)
class Filter:
    """`by` is an ORM lookup, by default the name, or a function of the queryset, the value and the user."""

    name: str
    by: str | Callable[[QuerySet, str, User], QuerySet] = ""
    choices: Sequence[str] = ()
    suggestions: Callable[[User], Iterable[str]] | None = None  # offered in pages; any other value works too

    def apply(self, queryset: QuerySet, value: str, user: User) -> QuerySet:
        if self.choices and value not in self.choices:
            raise Invalid({self.name: [f"Choose one of: {', '.join(self.choices)}."]})
        try:
            if callable(self.by):
                return self.by(queryset, value, user)
            return queryset.filter(**{self.by or self.name: value})
        except (ValueError, ValidationError) as error:
            raise Invalid({self.name: [f"{value!r} is not a valid value."]}) from error


class Listing:
    name: str
    columns: Sequence[Column]
    filters: Sequence[Filter] = ()
    searched: Sequence[str] = ("name",)
    ordering = "id"
    page = ListPage()

    @property
    def title(self) -> str:
        return self.name.replace("-", " ").capitalize()

    def visible(self, user: User) -> QuerySet:
        raise NotImplementedError

    def search(self, text: str) -> Q:
        return reduce(or_, (Q(**{f"{path}__icontains": text}) for path in self.searched))

    def complete(self, rows: list[Row], user: User, params: Params) -> None:
        """Fill the columns that have no source, with a fixed number of queries."""

    def select(self, user: User, params: Params) -> QuerySet:
        if any("\0" in params[name] for name in params):
            raise Invalid("Null characters are not allowed.")
        queryset = self.visible(user)
        for one in self.filters:
            if value := params.get(one.name):
                queryset = one.apply(queryset, value, user)
        if text := params.get("q", "").strip():
            queryset = queryset.filter(self.search(text))
        return queryset.order_by(*self._order(params.get("ordering") or self.ordering))

    def rows(self, queryset: QuerySet, user: User, params: Params) -> list[Row]:
        stored = [column for column in self.columns if column.source is not None]
        names = [column.name for column in stored]
        rows = [dict(zip(names, row, strict=True)) for row in queryset.values_list(*(c.path for c in stored))]
        self.complete(rows, user, params)
        return rows

    def csv(self, queryset: QuerySet, user: User, params: Params) -> Iterator[str]:
        names = [column.name for column in self.columns]
        nested = [column.name for column in self.columns if column.is_nested]

        def flattened(ids: list[int]) -> Iterator[Sequence[object]]:
            rows = self.rows(among(queryset, "pk", ids), user, params)
            for name, row in product(nested, rows):
                row[name] = _cell(row[name])
            return map(itemgetter(*names), rows)

        # Ids first, so that rows that come or go meanwhile can't shift the batches.
        batches = batched(list(queryset.values_list("pk", flat=True)), CSV_BATCH)
        return tables.csv_lines(names, chain.from_iterable(map(flattened, batches)))

    def _order(self, ordering: str) -> tuple[str, str]:
        sign = "-" if ordering.startswith("-") else ""
        paths = {column.name: column.sorted_by or column.path for column in self.columns if column.sortable}
        if (path := paths.get(ordering.removeprefix("-"))) is None:
            raise Invalid({"ordering": [f"Choose one of: {', '.join(paths)}."]})
        return sign + path, sign + "pk"


def _cell(value: object) -> Any:
    return (orjson.dumps(value).decode() if value else "") if isinstance(value, (dict, list)) else value


listings = Registry[Listing]()
