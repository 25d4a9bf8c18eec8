"""Importers turn files, and objects found on targets, into specs for an ordinary request."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from approvals import filing
from core.errors import Invalid
from core.kinds import kinds
from core.registry import Registry
from core.specs import Values
from sync.models import Target


@dataclass
class Imported:
    specs: list[Values]
    places: list[str] = field(default_factory=list)  # where each spec came from, such as "row 7"


@dataclass
class Importer:
    """`read(data, target, options)` raises ValueError or `Invalid` with a message that names the cause."""

    name: str
    title: str
    read: Callable[[bytes, Target | None, dict[str, str]], Imported]
    types: Collection[str] | Callable[[], Collection[str]] = ()  # target types it accepts; empty if none
    options: dict[str, str] = field(default_factory=dict)  # further inputs, by name, with their help
    pasted: bool = False  # whether the form also offers a text box to paste into
    target_optional: bool = False  # with none named, `read` gets None and picks by the file's content

    @property
    def target_types(self) -> Collection[str]:
        return self.types() if callable(self.types) else self.types

    def run(self, data: bytes, target_name: str = "", options: dict[str, str] | None = None) -> Imported:
        needed = self.target_types and (target_name or not self.target_optional)
        target = sole_target(self.target_types, target_name) if needed else None
        try:
            imported = self.read(data, target, options or {})
        except ValueError as error:
            raise Invalid({"file": [str(error)]}) from error
        if not imported.specs:
            raise Invalid({"file": ["There is nothing in it to import."]})
        return imported


def sole_target(types: Collection[str], name: str = "") -> Target:
    candidates = Target.objects.filter(type__in=types, removed=False).order_by("name")
    if len(chosen := candidates.filter(name=name) if name else candidates) != 1:
        names = ", ".join(target.name for target in candidates) or "none is connected yet"
        raise Invalid({"target": [f"Name a target of type {' or '.join(types)}: {names}."]})
    return chosen[0]


importers = Registry[Importer]()


def read_specs(data: bytes) -> list[Values]:
    try:
        return filing.specs_in(data)
    except ValueError as error:
        raise Invalid({"file": [str(error)]}) from error


def export_specs() -> list[Values]:
    ordered = sorted(kinds.values(), key=lambda kind: (kind.order, kind.name))
    return [{"kind": kind.name, **spec} for kind in ordered for spec in kind.export()]


def located(error: Invalid, places: list[str]) -> Invalid:
    """The same error, with each change's position replaced by its place in the file."""
    detail: Any = error.detail
    changes = detail.get("changes") if isinstance(detail, dict) else None
    if not places or not isinstance(changes, dict):
        return error
    return Invalid({places[int(position)]: fields for position, fields in changes.items()})
