"""A kind is one sort of thing that a request can put or remove."""

from collections.abc import Collection, Iterator
from enum import Enum
from functools import cache

from core.changes import Change, Draft
from core.specs import Spec, Values, as_json


class Owner(Enum):
    SITE = "site"
    TENANT = "tenant"
    EITHER = "either"  # the site's, unless the spec names a tenant


class Kind:
    """A subclass's docstring is shown to requesters, so it is one plain sentence."""

    name: str
    plural: str
    spec: type[Spec]
    owner = Owner.SITE
    order = 50  # a request puts lower kinds first, and removes them last
    key_fields: tuple[str, ...] = ("tenant", "name")  # those that `key` reads
    admin_fields: tuple[str, ...] = ("adopt",)  # only an admin may set these
    fixed_fields: tuple[str, ...] = ()  # these can't change once the record exists
    variant_field = ""  # the field that decides which extensions apply

    def __init__(self) -> None:
        self.extensions: list[tuple[type[Spec], str | None]] = []

    def extend(self, fields: type[Spec], variant: str | None = None) -> None:
        """Add fields to every spec of this kind, or to those of one variant."""
        self.extensions.append((fields, variant))

    def variant(self, values: Values) -> str:
        return str(values.get(self.variant_field, ""))

    def variants(self) -> list[str]:
        return sorted({variant for _, variant in self.extensions if variant})

    def spec_for(self, values: Values) -> type[Spec]:
        return self.variant_spec(self.variant(values))

    def variant_spec(self, variant: str) -> type[Spec]:
        return _combined(self.spec, *(spec for spec, only in self.extensions if only in (None, variant)))

    def tenant_name(self, given: Values) -> str:
        return "" if self.owner is Owner.SITE else str(given.get("tenant") or "")

    def key(self, given: Values) -> str:
        tenant, name = self.tenant_name(given), str(given.get("name") or "").strip()
        return f"{tenant}/{name}" if tenant else name

    def identity(self, spec: Values) -> Values:
        """The part of a spec that says which record it is about."""
        return {"kind": self.name} | {name: spec[name] for name in self.key_fields if name in spec}

    def current(self, keys: Collection[str]) -> dict[str, Values]:
        """The specs that these keys have now. Keys that name nothing are left out."""
        raise NotImplementedError

    def export(self) -> Iterator[Values]:
        """Every spec of this kind."""
        raise NotImplementedError

    def merge(self, spec: Spec, before: Values, given: Values) -> Values:
        return spec.merged(before, given)

    def clean(self, spec: Spec, values: Values) -> Values:
        """The validated spec, as it is stored."""
        return as_json(spec.run_validation(values))

    def implied(self, removal: Change) -> list[Values]:
        """Further removals that this one brings with it."""
        return []

    def put(self, changes: list[Change], draft: Draft) -> None:
        raise NotImplementedError

    def remove(self, changes: list[Change], draft: Draft) -> None:
        raise NotImplementedError

    def review(self, changes: list[Change], draft: Draft) -> None:
        """Check and describe the outcome, once every change of the request has been made."""


@cache
def _combined(*specs: type[Spec]) -> type[Spec]:
    return type(specs[0].__name__, specs, {})


kinds: dict[str, Kind] = {}


def register(kind: type[Kind]) -> type[Kind]:
    kinds[kind.name] = kind()
    return kind
