"""What every API route shares: JSON, errors, and lists built from a `Listing`."""

from datetime import datetime
from typing import Any, cast

import orjson
from django.db.models import QuerySet
from django.http import Http404, HttpResponseBase, StreamingHttpResponse
from drf_spectacular.utils import (
    OpenApiParameter,
    extend_schema,
    extend_schema_serializer,
    extend_schema_view,
)
from rest_framework import exceptions, renderers, serializers, views, viewsets
from rest_framework.generics import get_object_or_404
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from core.listing import Listing, Row
from core.models import User
from core.specs import Values

MOST_ROWS = 1000
FIELD_TYPES: dict[type, type[serializers.Field]] = {
    str: serializers.CharField,
    int: serializers.IntegerField,
    float: serializers.FloatField,
    bool: serializers.BooleanField,
    datetime: serializers.DateTimeField,
    dict: serializers.DictField,
    list: serializers.ListField,
    object: serializers.JSONField,
}


def exception_handler(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, OverflowError):  # a number or a time in a filter, found out as the query runs
        error = exceptions.ValidationError("A number or a time is out of range.")
    # Django's message names the model; "not yours" and "not there" must read the same.
    return views.exception_handler(exceptions.NotFound() if isinstance(error, Http404) else error, context)


class JSONRenderer(renderers.JSONRenderer):
    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else orjson.dumps(data, str, orjson.OPT_NON_STR_KEYS | orjson.OPT_UTC_Z)


class AlwaysJSON(DefaultContentNegotiation):
    """Leaves `?format=csv` to the lists, so that their errors are still JSON."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class Paging(serializers.Serializer):
    limit = serializers.IntegerField(min_value=1, default=100, help_text=f"At most {MOST_ROWS} are given.")
    offset = serializers.IntegerField(min_value=0, max_value=2**31, default=0)
    format = serializers.ChoiceField(["json", "csv"], default="json", help_text="CSV has every row.")


PAGING = Paging()  # building one takes longer than using it


class Endpoint(viewsets.ViewSet):
    prefix = ""  # of its routes, unless it belongs to a list
    renderer_classes = [JSONRenderer]
    content_negotiation_class = AlwaysJSON
    lookup_value_converter = "int"

    def dispatch(self, *args: Any, **kwargs: Any) -> HttpResponseBase:
        """View and response refer to themselves, which would keep every answer until the next collection."""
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
        is_last = len(rows) < limit and (rows or not start)  # which saves searching again, to count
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


def csv_response(listing: Listing, queryset: QuerySet, user: User, params: Any) -> StreamingHttpResponse:
    lines = listing.csv(queryset, user, params)
    headers = {"Content-Disposition": f'attachment; filename="{listing.name}.csv"'}
    return StreamingHttpResponse(lines, content_type="text/csv; charset=utf-8", headers=headers)


class Endpoints(list[type[Endpoint]]):
    def add(self, *parts: type[Endpoint]) -> None:
        self.extend(parts)

    def of(self, listing: Listing) -> list[type[ListingEndpoint]]:
        return [part for part in self if issubclass(part, ListingEndpoint) and part.applies_to(listing)]


endpoints = Endpoints()


def endpoint_for(listing: Listing) -> type[ListingEndpoint]:
    """The route of one list, described for OpenAPI from its columns."""
    name = listing.title.title().replace(" ", "")
    fields = {column.name: FIELD_TYPES[column.type](allow_null=True) for column in listing.columns}
    row = type(f"{name}Row", (serializers.Serializer,), fields)
    paging = {"count": serializers.IntegerField(), "next": serializers.URLField(allow_null=True)}
    page = type(f"{name}Page", (serializers.Serializer,), {**paging, "results": row(many=True)})
    parameters = [OpenApiParameter(one.name, enum=list(one.choices) or None) for one in listing.filters]
    parameters += [OpenApiParameter("q", description="Search."), OpenApiParameter("ordering")]
    described = extend_schema_view(
        list=extend_schema(
            parameters=[Paging, *parameters], responses=extend_schema_serializer(many=False)(page)
        ),
        retrieve=extend_schema(responses=row),
    )
    return described(
        type(
            f"{name}Endpoint",
            (*endpoints.of(listing), ListingEndpoint),
            {"listing": listing, "prefix": listing.name},
        )
    )
