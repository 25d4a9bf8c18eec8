"""The form of a request: one section for each of its specs, and a reason."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from django.http import QueryDict

from core.changes import by_field
from core.controls import Group
from core.errors import Invalid, explain
from core.forms import typed_values
from core.kinds import Kind, Owner, kinds
from core.models import Record, User
from core.specs import Spec, Values
from sync.models import Target
from tenants import access
from tenants.records import Reference

SWITCHES = ("kind", "remove", "replace")
MOST_SECTIONS = 10


class ReasonForm(forms.Form):
    reason = forms.CharField(
        max_length=4000,
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="What it is for. The approver reads this.",
    )


class RejectionForm(forms.Form):
    reason = forms.CharField(
        label="Why not",
        max_length=4000,
        widget=forms.Textarea({"rows": 3}),
        help_text="The requester reads this, so say what would be approved instead.",
    )


class Section:
    """The fields of one spec. `before` is the current spec; `linked` values come from other sections."""

    def __init__(
        self, name: str, spec: Values, before: Values | None, linked: Values, typed: Values | None, user: User
    ) -> None:
        self.kind: Kind = kinds[spec["kind"]]
        self.user, self.before = user, before
        self.kept = {} if spec.get("replace") else before or {}
        identity = self.kind.identity(before or {})
        self.settled = {key: spec[key] for key in SWITCHES if key in spec} | identity | linked
        fixed = identity | {
            key: value for key, value in (before or {}).items() if key in self.kind.fixed_fields
        }
        given = self.kind.merge(self.kind.spec(), self.kept, spec) if typed is None else typed
        self.values = {**given, **fixed, **linked}
        if not before:
            self._choose_the_obvious()
        self.serializer = self._fields_without(linked)
        self.group = Group(self.serializer, name, self.values, self._choices)
        for key, control in self.group.controls.items():
            control.readonly = key in fixed
            control.decides = key == self.kind.variant_field
            control.reloads = control.decides or key == "tenant"

    def _fields_without(self, linked: Iterable[str]) -> Spec:
        serializer = self.kind.spec_for(self.values)()
        hidden = {*linked, *(() if self.user.is_admin else serializer.admin_only)}
        if self.before and "tenant" not in self.before:
            hidden.add("tenant")  # a site-owned record can't be given to a tenant
        for key in hidden & serializer.fields.keys():
            del serializer.fields[key]
        if (tenant := serializer.fields.get("tenant")) and not self.user.is_admin:
            tenant.required, tenant.help_text = True, None
        return serializer

    @property
    def spec(self) -> Values:
        """Only the changed fields, so that the request doesn't overwrite later changes to the others."""
        start = Group(self.serializer, "", self.kept, lambda field: {}).controls
        changed = {
            key: control.replacing(start[key].data)
            for key, control in self.group.controls.items()
            if control.data != start[key].data
        }
        return self.settled | changed

    @property
    def changes_nothing(self) -> bool:
        return bool(self.kept) and self.spec == self.settled

    def refuse_taken_name(self) -> None:
        """Refuse an existing name on a "new" form, where the spec would silently update that record."""
        key, tenant = self.kind.key(self.spec), self.kind.tenant_name(self.spec)
        knows = self.user.is_approver or access.memberships(self.user).filter(tenant__name=tenant).exists()
        if not self.before and knows and self.kind.current([key]):
            taken = f"There is already a {self.kind.name} {key}. Change it on its page."
            self.group.add_errors({self.kind.key_fields[-1]: [taken]})

    def _choose_the_obvious(self) -> None:
        for key, field in self.kind.spec().fields.items():
            needed = field.required or (key == "tenant" and not self.user.is_admin)
            if needed and isinstance(field, Reference) and not self.values.get(key):
                choices = list(self._choices(field))
                self.values[key] = choices[0] if len(choices) == 1 else None

    def _choices(self, field: Reference) -> Mapping[str, str]:
        if field.kind == "tenant" and not self.user.is_approver:
            return {name: name for name in tenants_of(self.user)}
        names = field.choices_for(self.user, str(self.values.get("tenant") or ""))
        types = dict(Target.objects.values_list("name", "type")) if field.kind == "target" else {}
        return {name: f"{name} ({types[name]})" if name in types else name for name in names}


class RequestForm:
    """`specs` are the initial values. `records` has the existing records' specs, by kind and key."""

    def __init__(
        self,
        specs: list[Values],
        records: Mapping[tuple[str, str], Values | None],
        user: User,
        post: QueryDict | None = None,
        reason: str = "",
    ) -> None:
        self.removals = [spec for spec in specs if spec.get("remove")]
        self.reason = ReasonForm(post, initial={"reason": reason})
        self.errors: list[str] = []
        self.sections: list[Section] = []
        puts = [spec for spec in specs if not spec.get("remove")]
        for number, spec in enumerate(puts):
            name, kind = f"spec{number or ''}", kinds[spec["kind"]]
            typed = None if post is None else typed_values(post, name)
            linked = _links(spec, zip(puts, self.sections, strict=False))
            self.sections.append(
                Section(name, spec, records.get((kind.name, kind.key(spec))), linked, typed, user)
            )

    @property
    def specs(self) -> list[Values]:
        return [section.spec for section in self.sections] + self.removals

    def is_sound(self) -> bool:
        """Basic checks only: the action that receives the specs does the full validation."""
        for section in self.sections:
            section.refuse_taken_name()
        if not self.removals and all(section.changes_nothing for section in self.sections):
            self.errors.append("Nothing differs from the record as it is.")
        faulty = self.errors or any(section.group.invalid for section in self.sections)
        return self.reason.is_valid() and not faulty

    def add_errors(self, error: Invalid) -> None:
        changes = by_field(error).get("changes")
        if not isinstance(changes, dict):
            self.errors.append(explain(error))
            return
        for position, found in changes.items():
            if int(position) < len(self.sections):
                self.sections[int(position)].group.add_errors(found)
            else:
                self.errors.append(explain(Invalid(found)))


def _links(spec: Values, earlier: Iterable[tuple[Values, Section]]) -> Values:
    """Values copied from earlier sections: references to their records, and a shared tenant."""
    linked: dict[str, Any] = {}
    for first, section in earlier:
        for key, field in kinds[spec["kind"]].spec().fields.items():
            if getattr(field, "kind", None) == section.kind.name:
                source = "name"
            elif key == "tenant" and section.kind.owner is not Owner.SITE:
                source = "tenant"
            else:
                continue
            if spec.get(key) == first.get(source):
                linked.setdefault(key, section.values.get(source) or None)
    return linked


def tenants_of(user: User) -> list[str]:
    """The names of the tenants in which the user is an owner or a member."""
    own = access.memberships(user).filter(role__in=access.ASKERS, tenant__removed=False)
    return sorted(set(own.values_list("tenant__name", flat=True)))


def may_ask_for(kind: Kind, user: User) -> bool:
    if user.is_admin or kind.name == "tenant":
        return True
    return kind.owner is not Owner.SITE and (user.is_approver or bool(tenants_of(user)))


def has_somewhere_to_go(kind: Kind) -> bool:
    """Whether the site has the target or pool that a spec of this kind must refer to."""
    needed = {
        one.kind: one for one in kind.spec().fields.values() if one.required and isinstance(one, Reference)
    }
    if "pool" in needed and not Record.objects.filter(kind="pool").exists():
        return False
    return "target" not in needed or needed["target"].candidates("").exists()
