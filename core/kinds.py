"""A kind is one sort of thing that a request can put or remove."""

from collections.abc import Collection, Iterator
from enum import Enum
from typing import Generic

from core.changes import Change, Draft, Stored
from core.registry import Registry
from core.specs import Spec, Values, as_json


class Owner(Enum):
    SITE = "site"
    TENANT = "tenant"
    EITHER = "either"  # the site's, unless the spec names a tenant


class Kind(Generic[Stored]):
    """A subclass's docstring is shown to requesters, so it is one plain sentence."""

    name: str
    plural: str
    spec: type[Spec]
    owner = Owner.SITE
    order = 50  # a request puts lower kinds first, and removes them last
    key_fields: tuple[str, ...] = ("tenant", "name")  # the fields that `key` reads
    fixed_fields: tuple[str, ...] = ()  # these can't change once the record exists
    variant_field = ""  # where a kind has several specs, the field that picks one

    def variant(self, values: Values) -> str:
        return str(values.get(self.variant_field, ""))

    def variants(self) -> dict[str, type[Spec]]:
        """Each variant's spec, by the variant's name."""
        return {}

    def specs(self) -> dict[str, type[Spec]]:
        """By variant. A kind with no variants has its one spec under an empty name."""
        return self.variants() or {"": self.spec}

    def spec_for(self, values: Values) -> type[Spec]:
        return self.variants().get(self.variant(values), self.spec)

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

    def implied(self, removal: Change[Stored]) -> list[Values]:
        """Specs for the other records that must be removed along with this one."""
        return []

    def invert(self, key: str, after: Values, spec: Values) -> tuple[Values, str]:
        """Adjust the `spec` that undoes a change. Also returns a sentence on what it can't restore."""
        return spec, ""

    def put(self, changes: list[Change[Stored]], draft: Draft) -> None:
        raise NotImplementedError

    def remove(self, changes: list[Change[Stored]], draft: Draft) -> None:
        raise NotImplementedError

    def review(self, changes: list[Change[Stored]], draft: Draft) -> None:
        """Check and describe the outcome, once every change of the request has been made."""


kinds = Registry[Kind]()
