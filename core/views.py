"""Shared views: confirmation pages, auto-refreshing pages, and the page of any list."""

import hashlib
from collections.abc import Callable, Iterable
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.html import format_html

from core import pages
from core.api import csv_response
from core.errors import Conflict, Forbidden, Invalid, explain
from core.listing import Column, Listing, Params, Row, listings
from core.models import User
from core.pages import Context, ListPage, Visit, url
from core.templatetags.ui import badge, show, words

PAGE_SIZE = 50
FOUND_PER_LIST = 8
UNBROKEN_CELL = 28
LONGEST_CELL = 160
BADGED = ("state", "status", "phase", "stage")


def selected(request: Visit, queryset: QuerySet) -> list[Any]:
    """The rows that `?selected=` names, all of which must be in the queryset."""
    given = request.GET.getlist("selected") or request.POST.getlist("selected")
    ids = {int(pk) if pk.isdecimal() and len(pk) < 16 else 0 for pk in given}
    found = list(queryset.filter(pk__in=ids))
    if not ids or len(found) < len(ids):
        raise Http404
    return found


def row_of(name: str, pk: int, user: User) -> Row:
    """One row of a list, as this person may see it."""
    source = listings[name]
    for row in source.rows(source.visible(user).filter(pk=pk), user, {}):
        return row
    raise Http404


def ask(
    request: Visit,
    title: str,
    act: Callable[..., Any],
    *,
    button: str,
    form_class: Callable[..., forms.Form] = forms.Form,
    text: str = "",
    subjects: Iterable[object] = (),
    danger: bool = False,
) -> HttpResponseBase:
    """A page that confirms an action.

    `act` takes the form's values. It returns a success message, an object to redirect to, or a response.
    """
    back = pages.on_this_site(request, request.POST.get("back") or request.headers.get("Referer"))
    form = form_class(request.POST if "back" in request.POST else None)
    if form.is_valid():
        try:
            outcome = act(**form.cleaned_data)
        except (Conflict, Invalid) as error:
            add_errors(form, error)
        else:
            if not isinstance(outcome, str):
                return outcome if isinstance(outcome, HttpResponse) else redirect(outcome)
            messages.success(request, outcome)
            return redirect(back)
    context = {"title": title, "text": text, "subjects": subjects, "button": button, "danger": danger}
    return render(
        request, "ask.html", context | {"form": form, "back": back, "ids": request.POST.getlist("selected")}
    )


def add_errors(form: forms.Form, error: Conflict | Invalid) -> None:
    """Add an action's error to the form, on the fields that it names if the form has them."""
    if isinstance(error.detail, dict) and error.detail.keys() <= form.fields.keys():
        for name, found in error.detail.items():
            form.add_error(str(name), explain(Invalid(found)))
    else:
        form.add_error(None, explain(error))


def live(
    request: Visit, state: object, seconds: int, page: Callable[[Context], HttpResponse]
) -> HttpResponse:
    """A page that polls every `seconds`, and is redrawn in place when `state` has changed."""
    fingerprint = hashlib.sha256(repr(state).encode()).hexdigest()[:16]
    if request.htmx and request.GET.get("seen") == fingerprint:
        return HttpResponse(status=204)
    return page({"live": {"seen": fingerprint, "seconds": seconds} if seconds else None})


@pages.view
def listing(request: Visit, name: str) -> HttpResponseBase:
    source, user, params = listings[name], request.user, request.GET
    shown = source.page
    if not shown.who(user):
        raise Forbidden("This list is for the site's staff.")
    if params.get("format") == "csv":
        rows = source.select(user, params)
        if "selected" in params:
            rows = rows.filter(pk__in=[row.pk for row in selected(request, rows)])
        return csv_response(source, rows, user, params)
    context = {
        "title": shown.title or words(name),
        "shown": shown,
        **filters(source, user, params),
        "buttons": {link.title: link.url for link in shown.buttons if link.who(user)},
        "bulk": [link for link in shown.bulk if link.who(user)],
        "has_any": source.visible(user).exists,
    }
    try:
        page = Paginator(source.select(user, params), PAGE_SIZE).get_page(params.get("page"))
    except Invalid as error:
        return render(request, "listing.html", context | {"error": explain(error)})
    return render(
        request,
        "listing.html",
        context | {"page": page, "table": table(source, page.object_list, user, params)},
    )


def excerpt(name: str, user: User, most: int, hidden: Iterable[str] = (), **params: str) -> Context | None:
    """The first rows of a list and a link to the rest, for a card on another page."""
    source = listings[name]
    matches = source.select(user, params)
    if not (count := matches.count()):
        return None
    return {
        "title": source.page.title or words(name),
        "url": url(name, **params),
        "count": count,
        "table": table(source, matches[:most], user, params, hidden),
    }


def filters(source: Listing, user: User, params: Params, without: Iterable[str] = ()) -> Context:
    found = []
    for one in source.filters:
        if one.name in without:
            continue
        value, choices = params.get(one.name, ""), list(one.choices)
        if not choices and one.suggestions:
            choices = sorted({*one.suggestions(user), value} - {""})
        found.append({"name": one.name, "label": words(one.name), "value": value, "choices": choices})
    return {"filters": found, "typed_filters": [one for one in found if not one["choices"]]}


def table(source: Listing, queryset: Any, user: User, params: Params, hidden: Iterable[str] = ()) -> Context:
    """Headings and rows. Cells are rendered here, because a template is ten times slower."""
    shown = source.page
    rows = source.rows(queryset, user, params)
    left_out = {"id", *shown.hidden, *hidden}
    ordering = params.get("ordering") or source.ordering

    def says_something(column: Column) -> bool:
        values = (row[column.name] for row in rows)
        return column.name == ordering.removeprefix("-") or any(
            value or type(value) is int for value in values
        )

    columns = [column for column in source.columns if column.name not in left_out and says_something(column)]
    columns.sort(key=lambda column: column.name != shown.linked)
    headings = [
        {
            "label": words(column.name.removesuffix("_at")) if column.name != "at" else "Time",
            "number": column.type in (int, float),
            "sort": column.sortable and ("-" if ordering == column.name else "") + column.name,
            "sorted": {column.name: "ascending", f"-{column.name}": "descending"}.get(ordering),
        }
        for column in columns
    ]
    lines = [
        {
            "id": row.get("id"),
            "label": row[columns[0].name],
            "cells": [_cell(column, row, shown if column is columns[0] else None) for column in columns],
        }
        for row in rows
    ]
    return {"headings": headings, "rows": lines, "data": rows}


def _cell(column: Column, row: Row, page: ListPage | None) -> str:
    """`page` is given for the cell that leads to the row's own page."""
    value = row[column.name]
    if isinstance(value, dict):
        value = [f"{name}: {inner}" for name, inner in value.items()]
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    if isinstance(value, str) and len(value) > LONGEST_CELL:
        value = f"{value[:LONGEST_CELL]}…"
    if column.name == "at":  # in a log, the exact time matters
        value = f"{timezone.localtime(value):%Y-%m-%d %H:%M:%S %Z}"
    content = badge(value) if value and column.name in BADGED else show(value)
    if value and page and page.row_route:
        content = format_html('<a href="{}">{}</a>', url(page.row_route, row[page.row_id]), content)
    elif value and column.link:
        content = format_html('<a href="{}">{}</a>', column.link(value), content)
    if column.type in (int, float):
        return format_html('<td class="number">{}</td>', content)
    is_long = isinstance(value, str) and len(value) > UNBROKEN_CELL
    return format_html('<td class="long">{}</td>' if is_long else "<td>{}</td>", content)


@pages.view
def search(request: Visit) -> HttpResponseBase:
    text = request.GET.get("q", "").strip()
    shown = {name: source.page for name, source in listings.items()}
    searched = [
        name for name, one in shown.items() if one.row_route and one.searchable and one.who(request.user)
    ]
    results = list(
        filter(None, (excerpt(name, request.user, FOUND_PER_LIST, q=text) for name in searched if text))
    )
    title = f"Search for “{text}”" if text else "Search"
    return render(request, "search.html", {"title": title, "searched": text, "results": results})
