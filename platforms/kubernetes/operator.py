"""Namespaces that Stakater's operator makes. All of a tenant's records share one Tenant object."""

from collections.abc import Mapping

from core.fields import Given
from core.models import Record
from core.wants import Fields
from platforms.kubernetes import stakater
from platforms.kubernetes.client.terms import Object
from platforms.kubernetes.objects import ObjectType
from platforms.kubernetes.syntax import Labels
from platforms.kubernetes.target import ClusterSpec
from sync.models import Target

NAMESPACE = "namespace:"  # a field's value is that namespace's labels and annotations


def quota_name(record: Record, target: Target) -> str:
    return record.spec.get("stakater_quota") or ClusterSpec.of(target).stakater_quota


def namespace_field(name: str, labels: Labels, annotations: Mapping[str, str | None]) -> Fields:
    present = {key: value for key, value in annotations.items() if value is not None}
    return {NAMESPACE + name: {"labels": labels, "annotations": present}}


def tenant_fields(record: Record, target: Target, subject_kind: str, people: dict[str, list[str]]) -> Fields:
    fields: Fields = {
        "spec.quota": quota_name(record, target),
        "spec.namespaces.onDeletePurgeNamespaces": False,
    }
    for role, names in people.items():
        fields[f"spec.accessControl.{stakater.ROLES[role]}.{subject_kind.lower()}s"] = names or None
    return fields


class Tenant(ObjectType):
    name = "Stakater Tenant"
    api_version, kind, plural = stakater.API_VERSION, "Tenant", "tenants"

    def same(self, name: str, wanted: Given, found: Given) -> bool:
        """A namespace stays in the Tenant after its pool is removed, so it is kept and stays confined."""
        return wanted == found or (wanted is None and name.startswith(NAMESPACE))

    def extract(self, document: Object, names: set[str]) -> Fields:
        listed = {NAMESPACE + name: metadata for name, metadata in stakater.read(document).namespaces.items()}
        return super().extract(document, {name for name in names if not name.startswith(NAMESPACE)}) | listed

    def alter(self, document: Object, changes: Fields) -> None:
        ours = {
            name.removeprefix(NAMESPACE): new for name, new in changes.items() if name.startswith(NAMESPACE)
        }
        super().alter(
            document, {name: new for name, new in changes.items() if not name.startswith(NAMESPACE)}
        )
        if ours:
            tenant = stakater.read(document)
            super().alter(document, stakater.namespace_fields(tenant.name, tenant.namespaces | ours))
