"""A system check of what the apps have registered, so that a mistake stops start-up with a clear error."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches

from django.core.checks import Error
from django.template import TemplateDoesNotExist
from django.template.loader import get_template

from approvals.importing import importers
from core.api import endpoints
from core.kinds import kinds
from core.listing import listings
from core.models import Record
from core.pages import ui
from core.registry import hooks
from sync.models import Resource, Target
from sync.types import resource_types, target_types
from tenants.records import record_kinds


def check(**options: object) -> list[Error]:
    faults = [*_clashes(), *_unknown_fields(), *_unknown_places(), *_unknown_hooks(), *_malformed()]
    return [Error(fault, id="tenantry.E001") for fault in faults]


def _clashes() -> Iterator[str]:
    for registry in (kinds, target_types, resource_types, listings, importers):
        for part in registry.clashes:
            yield f"{_path(part)} and {_path(registry[part.name])} are both named {part.name}."
    for name, listing in listings.items():
        actions = (action.__name__ for part in endpoints.of(listing) for action in part.get_extra_actions())
        yield from (f"The list {name} has two API actions named {one}." for one in _repeated(actions))
    routes = [*(str(route.pattern) for route in ui.urlpatterns), *(f"{name}/" for name in listings)]
    yield from (f"Two pages have the path {route}." for route in _repeated(routes))


def _unknown_fields() -> Iterator[str]:
    """A misspelt name would switch a safeguard off."""
    for kind in kinds.values():
        for spec in kind.specs().values():
            fields = spec().fields
            if not issubclass(spec, kind.spec):
                yield f"{spec.__name__} must be a subclass of {kind.spec.__name__}."
            for name in sorted({*spec.admin_only, *kind.fixed_fields} - fields.keys()):
                yield f"{spec.__name__} has no field {name}, which is listed as admin-only or fixed."
            if "adopt" in fields and "adopt" not in spec.admin_only:
                yield f"{spec.__name__} must list adopt in admin_only."


def _unknown_places() -> Iterator[str]:
    for kind in record_kinds():
        if kind.plural not in listings:
            yield f'The kind {kind.name} has no list. Add Records("{kind.name}") to listings.'
    for part in endpoints:
        for name in sorted(set(getattr(part, "lists", ())) - listings.keys()):
            yield f"{part.__name__} is for the list {name}, which does not exist."
    known = {"record", "request", "home", *kinds, *(f"{name} form" for name in kinds)}
    used = {*(place for one in ui.panels for place in one.places), *(one.place for one in ui.buttons)}
    for place in sorted(used - known):
        yield f"A panel or a button is for the place {place}, which does not exist."


def _unknown_hooks() -> Iterator[str]:
    """A method with a misspelt name would never be called."""
    for part in hooks:
        for name, value in vars(type(part)).items():
            if callable(value) and name[0] != "_" and not hasattr(super(type(part), part), name):
                yield f"{_path(part)}.{name} overrides no hook."


def _malformed() -> Iterator[str]:
    columns: list[tuple[Mapping[str, object], int | None]] = [
        (target_types, Target._meta.get_field("type").max_length),
        (resource_types, Resource._meta.get_field("type").max_length),
        (kinds, Record._meta.get_field("kind").max_length),
    ]
    for registry, longest in columns:
        for name, part in registry.items():
            if isinstance(part, type):
                yield f"Add an instance of {part.__name__}, not the class."
                continue
            if longest and len(name) > longest:
                yield f"The name of {_path(part)} is longer than {longest} characters."
            inherited = dir(type(part).__base__)
            for own in vars(type(part)).keys() - inherited:
                for meant in get_close_matches(own, inherited, n=1, cutoff=0.9):
                    yield f"{_path(part)}.{own} overrides nothing. Did you mean {meant}?"
    for panel in ui.panels:
        try:
            get_template(panel.template)
        except TemplateDoesNotExist:
            yield f"A panel names the template {panel.template}, which does not exist."


def _path(part: object) -> str:
    return f"{type(part).__module__}.{type(part).__name__}"


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
