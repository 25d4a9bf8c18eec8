"""What apps add to the pages: routes, panels, buttons and links, and how their lists are shown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial, wraps
from types import ModuleType
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import URLPattern, URLResolver, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.middleware import HtmxDetails

from core.errors import Conflict, Forbidden, Invalid, explain
from core.models import User

Context = dict[str, Any]
Audience = Callable[[User], bool]

SECTIONS = ("", "Tenancy", "Fleet", "Site", "You")  # the navigation's sections
NEW_REQUEST = "New request"  # the section of forms that ask for several records at once


class Visit(HttpRequest):
    """A request from someone who is signed in, as the middleware hands it to every page."""

    user: User
    htmx: HtmxDetails


def everyone(user: User) -> bool:
    return True


def approvers(user: User) -> bool:
    return user.is_approver


def admins(user: User) -> bool:
    return user.is_admin


def view(function: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Decorate a view to show Forbidden, Conflict and Invalid errors to the user."""

    @wraps(function)
    def answer(request: Visit, *args: object, **kwargs: object) -> HttpResponseBase:
        try:
            if "\0" in "".join([request.path, *request.GET.dict().values(), *request.POST.dict().values()]):
                raise Invalid("Null characters are not allowed.")  # PostgreSQL rejects them in queries
            return function(request, *args, **kwargs)
        except Forbidden as error:
            raise PermissionDenied(explain(error)) from error
        except (Conflict, Invalid) as error:
            if request.method != "POST":
                context = {"title": "That isn't possible now", "message": explain(error)}
                return render(request, "refused.html", context, status=error.status_code)
            messages.error(request, explain(error))
            return go_back(request)

    return answer


def go_back(request: HttpRequest) -> HttpResponseBase:
    return redirect(on_this_site(request, request.headers.get("Referer")))


def on_this_site(request: HttpRequest, url: str | None) -> str:
    is_ours = url_has_allowed_host_and_scheme(url, {request.get_host()})
    return url if url and is_ours and url.startswith(("/", "http")) else "/"


def url(route: str, *args: object, **query: object) -> str:
    return reverse(route, args=args, query=query)


@dataclass(frozen=True)
class Link:
    """An entry of the navigation, a button on a list's page, or a card on the "New request" page."""

    title: str
    route: str
    section: str = ""
    who: Audience = everyone
    order: int = 50
    args: tuple[str, ...] = ()
    query: Mapping[str, str] = field(default_factory=dict)
    count: Callable[[User], int] | None = None  # the number of items waiting for this user
    text: str = ""  # a card's description

    @cached_property
    def url(self) -> str:
        return url(self.route, *self.args, **self.query)


@dataclass
class ListPage:
    """How a `Listing` is shown. Its export always has every column."""

    section: str | None = "Fleet"  # the navigation section; None for no link
    who: Audience = everyone
    order: int = 50
    title: str = ""
    hidden: tuple[str, ...] = ()
    row_route: str = ""  # the route of a row's page
    row_id: str = "id"  # the column that this route takes
    linked: str = ""  # the column that links to that page, by default the first
    searchable: bool = True  # whether site-wide search includes it; needs `row_route`
    empty: str = ""  # the text shown when there are no rows
    buttons: list[Link] = field(default_factory=list)
    bulk: list[Link] = field(default_factory=list)  # each is opened with `?selected=ID&selected=ID`


@dataclass(frozen=True)
class Panel:
    """A card on some pages. `context` takes the page's subject and the viewer, and gives None to hide it."""

    context: Callable[..., Context | None]
    places: tuple[str, ...]
    template: str
    order: int
    side: bool


@dataclass(frozen=True)
class Buttons:
    """Links beside a page's heading. `links` takes the subject and the viewer, and gives URLs by label."""

    links: Callable[..., Mapping[str, str]]
    place: str


def panel(template: str, *places: str, order: int = 50, side: bool = False) -> Callable[..., Panel]:
    """A place is a kind's name, "record" for every kind, "request", "home" or "KIND form"."""
    return partial(Panel, places=places, template=template, order=order, side=side)


def buttons(place: str) -> Callable[..., Buttons]:
    return partial(Buttons, place=place)


class Pages:
    def __init__(self) -> None:
        self.urlpatterns: list[URLPattern | URLResolver] = []
        self.links: list[Link] = []
        self.panels: list[Panel] = []
        self.buttons: list[Buttons] = []

    def add(self, *modules: ModuleType) -> None:
        """Takes each module's `urlpatterns` and `links`, and the panels and buttons that it defines."""
        for parts in map(vars, modules):
            self.urlpatterns += parts.get("urlpatterns", ())
            self.links += parts.get("links", ())
            self.panels += [part for part in parts.values() if isinstance(part, Panel)]
            self.buttons += [part for part in parts.values() if isinstance(part, Buttons)]


ui = Pages()


def page_panels(request: Visit, subject: object, *places: str) -> Context:
    """The panels and buttons of a page."""
    found: Context = {"panels": [], "side_panels": [], "buttons": {}}
    panels = [one for place in places for one in ui.panels if place in one.places]
    for one in sorted(panels, key=lambda one: one.order):
        if (context := one.context(subject, request.user)) is not None:
            card = render_to_string(one.template, context, request)
            found["side_panels" if one.side else "panels"].append(card)
    for place in places:
        for buttons in ui.buttons:
            if buttons.place == place:
                found["buttons"] |= buttons.links(subject, request.user)
    return found
