"""Applies a request's changes in order, checking permissions and validating each spec."""

from collections import defaultdict
from typing import Any

from rest_framework import serializers

from core.bulk import among
from core.changes import Change, Draft, by_field
from core.errors import Invalid
from core.fields import Flag
from core.kinds import Kind, Owner, kinds
from core.models import Record
from core.registry import hooks
from core.specs import Spec, Values
from sync.hooks import EngineHooks
from tenants import access
from tenants.models import Membership, Tenant

MOST_CHANGES = 200_000
MOST_CHANGES_OF_OTHERS = 250  # the limit for non-admins, because planning holds the site lock
MOST_ERRORS = 200


class Switches(serializers.Serializer):
    remove = Flag(default=False)
    replace = Flag(default=False, help_text="Clear the fields that are left out.")


SWITCHES = Switches()


def carry_out(specs: list[Values], draft: Draft) -> None:
    """Change the records, inside the caller's transaction. Raises `Invalid`, by position and field."""
    draft.changes = _parse(specs, MOST_CHANGES if draft.requester.is_admin else MOST_CHANGES_OF_OTHERS)
    for name, batch in _by_kind([change for change in draft.changes if change.remove]):
        _prepare(kinds[name], batch, draft)
    draft.changes += _implied(draft)
    for name, batch in reversed(_by_kind([change for change in draft.changes if change.remove])):
        kinds[name].remove(batch, draft)
    for name, batch in _by_kind([change for change in draft.changes if not change.remove]):
        _prepare(kinds[name], batch, draft)
        kinds[name].put(batch, draft)
    _refuse_removing_what_is_used(draft.changes)
    for name, batch in _by_kind(draft.changes):
        kinds[name].review(batch, draft)
        for review in hooks.of(EngineHooks.review):
            review(name, batch, draft)


def _by_kind(changes: list[Change]) -> list[tuple[str, list[Change]]]:
    batches = defaultdict(list)
    for change in changes:
        batches[change.kind].append(change)
    return sorted(batches.items(), key=lambda item: (kinds[item[0]].order, item[0]))


def _raise(errors: dict[int, Any]) -> None:
    if errors:
        raise Invalid({"changes": dict(list(errors.items())[:MOST_ERRORS])})


def _parse(specs: list[Values], most: int) -> list[Change]:
    if not 0 < len(specs) <= most:
        raise Invalid({"changes": [f"Give between 1 and {most:,} specs."]})
    changes: dict[tuple[str, str | int], Change] = {}
    errors = {}
    for position, spec in enumerate(specs):
        try:
            change = _change(position, spec)
            nameless = not change.key.rpartition("/")[2]  # validation reports the missing name later
            if changes.setdefault((change.kind, position if nameless else change.key), change) is not change:
                raise Invalid({"name": [f"The request names the {change.kind} {change.key} twice."]})
        except Invalid as error:
            errors[position] = by_field(error)
    _raise(errors)
    return list(changes.values())


def _change(position: int, spec: object) -> Change:
    if not isinstance(spec, dict):
        raise Invalid("A spec is a map of fields, such as {kind: tenant, name: blue}.")
    if (kind := kinds.get(str(spec.get("kind")))) is None:
        raise Invalid({"kind": [f"Choose one of: {', '.join(sorted(kinds))}."]})
    switches = SWITCHES.run_validation(spec) if spec.keys() & SWITCHES.fields else {}
    given = {name: value for name, value in spec.items() if name != "kind" and name not in switches}
    return Change(
        position, kind.name, kind.key(given), given, tenant_name=kind.tenant_name(given), **switches
    )


def _implied(draft: Draft) -> list[Change]:
    named = {(change.kind, change.key) for change in draft.changes}
    found = []
    for removal in [change for change in draft.changes if change.remove]:
        changes = (_change(removal.position, spec) for spec in kinds[removal.kind].implied(removal))
        found += [change for change in changes if (change.kind, change.key) not in named]
    for name, batch in _by_kind(found):
        _prepare(kinds[name], batch, draft)
    return found


def _prepare(kind: Kind, changes: list[Change], draft: Draft) -> None:
    """Fill in each change's tenant, and its spec before and after."""
    names = {change.tenant_name for change in changes} - {""}
    tenants = {tenant.name: tenant for tenant in among(Tenant.objects.all(), "key", names)}
    founded = {c.key for c in draft.changes if c.kind == "tenant" and c.record and c.before is None}
    current = kind.current([change.key for change in changes])
    specs: dict[type[Spec], Spec] = {}
    errors = {}
    for change in changes:
        change.tenant, change.before = tenants.get(change.tenant_name), current.get(change.key)
        try:
            if change.tenant_name not in founded:
                _permit(kind, change, draft)
            if not change.remove:
                _validate(kind, change, specs, draft)
            elif change.before is None:
                raise Invalid({"name": [f"There is no {kind.name} {change.key} to remove."]})
        except Invalid as error:
            errors[change.position] = by_field(error)
            if len(errors) == MOST_ERRORS:
                break
    _raise(errors)


def _permit(kind: Kind, change: Change, draft: Draft) -> None:
    user, tenant = draft.requester, change.tenant
    if kind.name == "tenant":
        if tenant is None and user.only_tenant_id:
            raise Invalid({"name": ["This token is limited to one tenant."]})
        if tenant and not access.may_act(user, tenant.pk, (Membership.Role.OWNER,)):
            raise Invalid({"name": ["This name is taken, and only its owners may change that tenant."]})
    elif change.tenant_name:
        # One message for "no such tenant" and "not yours", so that it gives nothing away.
        if tenant is None or not access.may_act(user, tenant.pk):
            raise Invalid(
                {"tenant": [f"You are not an owner or a member of a tenant named {change.tenant_name}."]}
            )
        if tenant.removed and not change.remove:
            raise Invalid({"tenant": [f"{tenant.name} is being removed."]})
    elif kind.owner is Owner.TENANT or (kind.owner is Owner.EITHER and not user.is_admin):
        raise Invalid({"tenant": ["This field is required."]})
    elif not user.is_admin:
        raise Invalid({"kind": [f"Only an admin may change {kind.plural}."]})


def _validate(kind: Kind, change: Change, specs: dict[type[Spec], Spec], draft: Draft) -> None:
    before = change.before or {}
    spec_class = kind.spec_for(before | change.given)
    if spec_class not in specs:
        specs[spec_class] = spec_class()  # building one is slow, so a batch shares them
    spec = specs[spec_class]
    if change.before and (
        moved := [n for n in kind.fixed_fields if change.given.get(n, before.get(n)) != before.get(n)]
    ):
        raise Invalid(
            {name: [f"This can't change. Remove the {kind.name}, and ask for another."] for name in moved}
        )
    kept = {name: before[name] for name in kind.fixed_fields if name in before} if change.replace else before
    change.after = kind.clean(spec, kind.merge(spec, kept, change.given))
    if not draft.requester.is_admin:
        altered = sorted(filter(change.alters, spec.admin_only))
        if barred := [n for n in altered if n in before or change.after[n] != spec.fields[n].default]:
            raise Invalid({name: ["Only an admin may set this."] for name in barred})


def _refuse_removing_what_is_used(changes: list[Change]) -> None:
    for change in changes:
        if change.remove and isinstance(change.record, Record):
            users = change.record.used_by.filter(removed=False).order_by("kind", "key")
            if names := ", ".join(map(str, users[:10])):
                _raise(
                    {change.position: {"name": [f"It is in use. Remove these with it, or first: {names}."]}}
                )
