"""TAPMS's Tenant. Each node is a field of its own, so that plans and drift show them one by one."""

import copy
import re
from dataclasses import replace

from core import hostlist
from core.fields import Given
from core.wants import Fields
from platforms.cray.groups import as_fields, xnames_in
from platforms.cray.releases import RELEASES
from platforms.kubernetes.client import Client
from platforms.kubernetes.client.terms import Object
from platforms.kubernetes.objects import ObjectType
from sync import compare
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource
from sync.types import Edit, Observed, Session

TYPES = ("compute", "application")
PLAIN = ("tenantname", "childnamespaces")
POWERING_OFF = {release.tenant_api for release in RELEASES.values() if release.powers_off}
WRITE_SECONDS = 40  # its webhook may take 30, to ask Keycloak, HSM and the site's hooks
# The webhook also denies a request when it can't reach one of those. This matches its errors for that.
UNREACHED = re.compile(r'HSM returned a non-200 response|non-200 response code: 5|\b(Get|Post) "https?://')


def entry_fields(type: str, label: str | None, xnames: list[str]) -> Fields:
    return {f"{type} group": label, **as_fields(xnames, f"{type}:")}


def fields_of(spec: Object) -> Fields:
    """The fields that we manage in a Tenant's spec. `state` is left out, since the operator sets it."""
    fields = {name: spec.get(name) for name in PLAIN}
    for entry in spec.get("tenantresources") or ():
        if entry["type"] in TYPES:
            fields |= entry_fields(entry["type"], entry.get("hsmgrouplabel"), entry["xnames"] or [])
    return fields


def types_in(fields: Fields | None) -> dict[str, str]:
    """Each node's type."""
    return {xname: type for type in TYPES for xname in xnames_in(fields, f"{type}:")}


def entries(old: list[Object], fields: Fields) -> list[Object]:
    """Build `tenantresources`, keeping the order and unmanaged keys, since TAPMS compares them verbatim."""
    by_type = {entry["type"]: entry for entry in old}
    for type in TYPES:
        if label := fields.get(f"{type} group"):
            entry = by_type.get(type, {"type": type, "enforceexclusivehsmgroups": True, "xnames": []})
            wanted = xnames_in(fields, f"{type}:")
            staying = [xname for xname in entry["xnames"] if xname in wanted]
            joining = sorted(wanted.difference(staying), key=hostlist.natural_key)
            by_type[type] = entry | {"hsmgrouplabel": label, "xnames": staying + joining}
        else:
            by_type.pop(type, None)
    return list(by_type.values())


class TenantObject(ObjectType):
    name, kind, plural = "tapms-tenant", "Tenant", "tenants"
    api_version = "tapms.hpe.com/v1alpha1"  # every release serves it
    exact = tuple(f"{type}:" for type in TYPES)

    def version(self, session: Session[Client] | None, resource: Resource) -> str:
        """The API version is a field. In the key, it would make a CSM upgrade recreate every tenant."""
        return (resource.wanted or resource.written or {}).get("apiVersion", self.api_version)

    def same(self, name: str, wanted: Given, found: Given) -> bool:
        return name == "apiVersion" or super().same(name, wanted, found)

    def extract(self, document: Object, names: set[str]) -> Fields:
        return fields_of(document["spec"])

    def alter(self, document: Object, changes: Fields) -> None:
        if changes:
            spec = document.setdefault("spec", {})
            fields = fields_of(spec) | changes
            spec |= {name: fields[name] for name in PLAIN}
            spec["tenantresources"] = entries(spec.get("tenantresources", []), fields)

    def assess(self, document: Object, seen: Observed) -> None:
        spec, status = document["spec"], document.get("status", {})
        namespaces = status.get("childnamespaces", [])
        seen.facts = {"uuid": status.get("uuid") or seen.remote_id, "namespaces": namespaces}
        children = [namespace.removeprefix(f"{spec['tenantname']}-") for namespace in namespaces]
        done = fields_of(status | {"tenantname": spec["tenantname"], "childnamespaces": children})
        if seen.terminating:
            seen.waiting = "TAPMS is deleting the tenant."
        elif spec.get("state") != "Deployed" or done != seen.fields:
            seen.waiting = f"TAPMS has not finished: the tenant is {spec.get('state') or 'New'}."

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        """TAPMS doesn't say why it is waiting, so add what HSM's groups contain to the message."""
        found = super().read(session, resources)
        for resource in resources:
            if (seen := found.get(resource.key)) and seen.waiting and resource.wanted:
                for label, facts in Resource.objects.filter(ref__in=resource.after).values_list(
                    "key", "facts"
                ):
                    held = (facts or {}).get("holds")
                    seen.waiting += (
                        f" HSM's group {label} holds {held}." if held else f" HSM shows no nodes in {label}."
                    )
        return found

    def write(self, session: Session[Client], edit: Edit) -> Observed | None:
        patient = copy.copy(session.client)
        patient.timeout = WRITE_SECONDS
        try:
            return super().write(replace(session, client=patient), edit)
        except TargetError as error:
            if error.permanent and UNREACHED.search(str(error)):
                # The original error may quote a hook's URL, which may contain a secret.
                message = "TAPMS's webhook can't reach HSM, Keycloak or one of the site's hooks."
                raise TargetError(Cause.SERVER, message) from error
            raise

    def pause_reason(self, edit: Edit) -> str:
        """Pause a drift repair that would make TAPMS power nodes off, so that a person decides."""
        if edit.wanted.get("apiVersion") not in POWERING_OFF or (drift := compare.drift(edit)) is None:
            return ""
        at_stake = types_in({name: found for name, (_, found) in drift.items()} if drift else edit.wanted)
        if not at_stake:
            return ""
        return (
            f"The Tenant was changed by hand, and putting it back would power off "
            f"{hostlist.fold(at_stake)}. Retry to do so, or accept the change."
        )
