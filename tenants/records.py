"""Kinds that store each spec as a `Record`, and the field by which one record refers to another."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar, Unpack, cast

from django.db.models import Q, QuerySet
from rest_framework import serializers

from core.bulk import among
from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import Given, ListOf, Text, TextOptions
from core.kinds import Kind, Owner, kinds
from core.models import Record, User
from core.specs import Spec, Values
from core.wants import Want
from tenants.access import visible


class Reference(Text):
    """The name of a record of the same tenant or of the site, which can't be removed while it is named.

    `types` narrows a choice of targets: `Reference("target", ["git"])`.
    """

    def __init__(self, kind: str, types: Collection[str] = (), **options: Unpack[TextOptions]) -> None:
        super().__init__(**options)
        self.kind, self.types = kind, types

    def candidates(self, tenant: str) -> QuerySet[Record]:
        records = Record.objects.filter(kind=self.kind, removed=False).order_by("name")
        if self.types:
            records = records.filter(as_target__type__in=self.types)
        if self.kind == "tenant":
            return records
        of_site = kinds[self.kind].owner is Owner.SITE or not tenant
        return records.filter(Q(tenant=None) if of_site else Q(tenant__name=tenant))

    def choices_for(self, user: User, tenant: str | None = "") -> list[str]:
        records = self.candidates(tenant or "")
        if kinds[self.kind].owner is not Owner.SITE:
            records = visible(user, records)
        return list(records.values_list("name", flat=True))


def references(field: serializers.Field | None, value: Given, tenant: str) -> list[Record]:
    """The records that a validated value names, at any depth."""
    if not value:
        return []
    if isinstance(field, Reference):
        if record := field.candidates(tenant).filter(name=value).first():
            return [record]
        sort = f"{' or '.join(field.types)} " if field.types else ""
        raise Invalid(f"There is no {sort}{field.kind} named {value}.")
    if isinstance(field, ListOf):
        return [record for item in value for record in references(field.child, item, tenant)]
    found = []
    if isinstance(field, Spec):
        for name, inner in field.fields.items():
            try:
                found += references(inner, value.get(name), tenant)
            except Invalid as error:
                raise Invalid({name: error.detail}) from error
    return found


Model = TypeVar("Model", bound=Record)


class RecordKind(Kind[Model]):
    model: type[Model] = cast(type[Model], Record)
    public_fields: tuple[str, ...] | None = None  # spec fields of a site record that anyone may see
    listed_fields: tuple[str, ...] = ()  # spec fields that the list has as columns
    renders_removed = False  # whether `render` is still called while a record is being removed

    def records(self) -> QuerySet[Model]:
        return cast("QuerySet[Model]", self.model._default_manager.filter(kind=self.name))

    def current(self, keys: Collection[str]) -> dict[str, Values]:
        return dict(among(self.records().filter(removed=False).values_list("key", "spec"), "key", keys))

    def export(self) -> Iterator[Values]:
        yield from self.records().filter(removed=False).order_by("key").values_list("spec", flat=True)

    def put(self, changes: list[Change[Model]], draft: Draft) -> None:
        self._attach(changes)
        for change in changes:
            with change.blamed():
                self._save(change, draft)

    def remove(self, changes: list[Change[Model]], draft: Draft) -> None:
        self._attach(changes)
        for change in changes:
            with change.blamed():
                self.removing(change, draft)
            change.record.removed = True
            change.record.save()
            draft.touch([change.record.pk])

    def columns(self, change: Change[Model]) -> Values:
        """Values for the model's own fields, where it has a table."""
        return {}

    def saved(self, change: Change[Model], draft: Draft) -> None:
        """`change.record` holds the new spec. Do the rest of the change, or raise `Invalid`."""

    def removing(self, change: Change[Model], draft: Draft) -> None:
        """`change.record` is about to be marked removed. Say what that destroys, or raise `Invalid`."""

    def render(self, record: Model) -> Iterable[Want]:
        """What the record wants on its targets. It only reads, and only from the database."""
        return ()

    def usage(self, tenant_ids: Collection[int]) -> dict[int, Counter[str]]:
        """By tenant id, the peak usage of its records of this kind from now on. It counts against quotas."""
        return {}

    def let_go(self, record: Model) -> None:
        """An admin has stopped managing the record: free what it holds in our own tables."""

    def accept_drift(self, record: Model) -> Values | None:
        """Spec fields that would make the record match its drift, or None if there are none."""
        return None

    def _attach(self, changes: list[Change[Model]]) -> None:
        stored = {record.key: record for record in among(self.records(), "key", [c.key for c in changes])}
        for change in changes:
            change.record = stored.get(change.key) or self.model(kind=self.name, key=change.key)

    def _save(self, change: Change[Model], draft: Draft) -> None:
        record, spec = change.record, change.after or {}
        if record.removed:
            raise Invalid({"name": [f"The {record} is still being removed. Ask again when it is gone."]})
        used = references(self.spec_for(spec)(), spec, change.tenant_name)
        for name, value in {
            "name": spec["name"],
            "tenant": change.tenant,
            "spec": spec,
            **self.columns(change),
        }.items():
            setattr(record, name, value)
        record.save()
        record.uses.set(used)
        draft.touch([record.pk, *record.used_by.values_list("pk", flat=True)])
        self.saved(change, draft)


def record_kinds() -> list[RecordKind]:
    return [kind for kind in kinds.values() if isinstance(kind, RecordKind)]


def record_kind(name: str) -> RecordKind:
    kind = kinds[name]
    assert isinstance(kind, RecordKind)
    return kind


def load(ids: Collection[int]) -> list[Record]:
    """Records, each as its own kind's model."""
    names = set(among(Record.objects.values_list("kind", flat=True).distinct(), "pk", ids))
    loaded = (kind.records().select_related("tenant") for kind in record_kinds() if kind.name in names)
    return [record for queryset in loaded for record in among(queryset, "pk", ids)]
