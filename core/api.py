"""What every API route shares: JSON, errors, and lists built from a `Listing`."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, cast, get_type_hints

import orjson
from django.db.models import QuerySet
from django.http import Http404, HttpResponseBase, StreamingHttpResponse
from drf_spectacular.plumbing import resolve_type_hint
from drf_spectacular.utils import (
    OpenApiParameter,
    extend_schema,
    extend_schema_field,
    extend_schema_serializer,
    extend_schema_view,
)
from rest_framework import exceptions, renderers, serializers, views, viewsets
from rest_framework.generics import get_object_or_404
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from core.listing import Listing, Params, Row
from core.models import User
from core.specs import Values

MOST_ROWS = 1000


def exception_handler(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, OverflowError):  # an out-of-range filter value, raised when the query runs
        error = exceptions.ValidationError("A number or a time is out of range.")
    # Drop Django's message, which names the model: hidden and missing objects must look the same.
    return views.exception_handler(exceptions.NotFound() if isinstance(error, Http404) else error, context)


class JSONRenderer(renderers.JSONRenderer):
    def render(
        self, data: object, accepted_media_type: str | None = None, renderer_context: object = None
    ) -> bytes:
        return b"" if data is None else orjson.dumps(data, str, orjson.OPT_NON_STR_KEYS | orjson.OPT_UTC_Z)


class AlwaysJSON(DefaultContentNegotiation):
    """Leaves `?format=csv` to the lists, so that their errors are still JSON."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        first, *_ = renderers
        return first, first.media_type


class Paging(serializers.Serializer):
    limit = serializers.IntegerField(min_value=1, default=100, help_text=f"At most {MOST_ROWS} are given.")
    offset = serializers.IntegerField(min_value=0, max_value=2**31, default=0)
    format = serializers.ChoiceField(["json", "csv"], default="json", help_text="CSV has every row.")


PAGING = Paging()  # shared, because building a serializer is slow


class Endpoint(viewsets.ViewSet):
    prefix = ""  # the URL prefix; a list's endpoint gets the list's name
    renderer_classes = [JSONRenderer]
    content_negotiation_class = AlwaysJSON
    lookup_value_converter = "int"

    def dispatch(self, *args: Any, **kwargs: Any) -> HttpResponseBase:
        """Break reference cycles, which would keep each response in memory until garbage collection."""
        response = super().dispatch(*args, **kwargs)
        if isinstance(response, Response):
            response.render().renderer_context.clear()
        vars(self).clear()
        return response

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def parsed(self, serializer: type[serializers.Serializer]) -> Values:
        return serializer().run_validation(self.request.data)


class ListingEndpoint(Endpoint):
    """The routes of a list. A subclass adds actions to the lists that it names."""

    lists: tuple[str, ...] = ()
    details: Mapping[str, object] = {}  # the types of what `row` adds to the list's columns
    listing: Listing

    @classmethod
    def applies_to(cls, listing: Listing) -> bool:
        return listing.name in cls.lists

    def list(self, request: Request) -> HttpResponseBase:
        params = request.query_params
        paging = PAGING.run_validation(params)
        queryset = self.listing.select(self.user, params)
        if paging["format"] == "csv":
            return csv_response(self.listing, queryset, self.user, params)
        start, limit = paging["offset"], min(paging["limit"], MOST_ROWS)
        end = start + limit
        rows = self.listing.rows(queryset[start:end], self.user, params)
        is_last = len(rows) < limit and (rows or not start)  # on the last page, skip the count query
        count = start + len(rows) if is_last else queryset.count()
        following = replace_query_param(request.build_absolute_uri(), "offset", end) if end < count else None
        return Response({"count": count, "next": following, "results": rows})

    def retrieve(self, request: Request, pk: int) -> Response:
        return Response(self.row(pk))

    def row(self, pk: int) -> Row:
        for row in self.listing.rows(self.listing.visible(self.user).filter(pk=pk), self.user, {}):
            return row
        raise Http404

    def found(self, pk: int) -> Any:
        return get_object_or_404(self.listing.visible(self.user), pk=pk)


def csv_response(listing: Listing, queryset: QuerySet, user: User, params: Params) -> StreamingHttpResponse:
    lines = listing.csv(queryset, user, params)
    headers = {"Content-Disposition": f'attachment; filename="{listing.name}.csv"'}
    return StreamingHttpResponse(lines, content_type="text/csv; charset=utf-8", headers=headers)


class Endpoints(list[type[Endpoint]]):
    def add(self, *parts: type[Endpoint]) -> None:
        self.extend(parts)

    def of(self, listing: Listing) -> list[type[ListingEndpoint]]:
        return [part for part in self if issubclass(part, ListingEndpoint) and part.applies_to(listing)]


endpoints = Endpoints()


def _field(hint: object) -> serializers.Field:
    if isinstance(hint, serializers.Field):
        return hint
    return extend_schema_field(resolve_type_hint(hint))(type("Described", (serializers.Field,), {}))()


def _described(name: str, types: Mapping[str, object]) -> type[serializers.Serializer]:
    """A serializer that only describes a reply."""
    return type(name, (serializers.Serializer,), {key: _field(hint) for key, hint in types.items()})


def _nullable(hint: Any) -> object:
    return hint if isinstance(hint, serializers.Field) else hint | None


@cache
def reply(shape: type) -> type[serializers.Serializer]:
    """Describes, for OpenAPI, a reply that has the fields of a TypedDict."""
    return extend_schema_serializer(many=False)(_described(shape.__name__, get_type_hints(shape)))


def endpoint_for(listing: Listing) -> type[ListingEndpoint]:
    """Build one list's endpoint and its OpenAPI schema. An action's default response is a row."""
    name, parts = listing.title.title().replace(" ", ""), endpoints.of(listing)
    columns = {column.name: _nullable(column.type) for column in listing.columns}
    details = {key: hint for part in parts for key, hint in part.details.items()}
    row = _described(f"{name}Row", columns)
    page = _described(f"{name}Page", {"count": int, "next": str | None, "results": row(many=True)})
    parameters = [OpenApiParameter(one.name, enum=list(one.choices) or None) for one in listing.filters]
    parameters += [OpenApiParameter("q", description="Search."), OpenApiParameter("ordering")]
    described = extend_schema_view(
        list=extend_schema(
            parameters=[Paging, *parameters], responses=extend_schema_serializer(many=False)(page)
        )
    )
    detail = _described(f"{name}Detail", columns | details) if details else row
    attributes = {
        "listing": listing,
        "prefix": listing.name,
        "serializer_class": detail,
        "__doc__": f"{listing.title}.",
    }
    return described(type(f"{name}Endpoint", (*parts, ListingEndpoint), attributes))


def describe_refusals(result: Values, **details: object) -> Values:
    """Adds to each call in the OpenAPI document the reply that it gives when it is refused."""
    result["components"]["schemas"]["Refusal"] = {"type": "object", "additionalProperties": {}}
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
    for path in result["paths"].values():
        for call in path.values():
            call["responses"]["4XX"] = {"description": "Why, in `detail` or by field.", "content": content}
    return result
