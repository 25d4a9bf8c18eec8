"""Namespaces on the nodes that no pool holds."""

from collections.abc import Iterator

from rest_framework import serializers

from core.changes import Change, Draft
from core.errors import Invalid
from core.kinds import Owner
from core.models import Record
from core.specs import ADVANCED, Name, Spec, Values
from core.wants import Want
from platforms.kubernetes import namespaces
from platforms.kubernetes.namespaces import Space
from platforms.kubernetes.policy import Confinement
from platforms.kubernetes.pools import NamespaceSettings
from platforms.kubernetes.specs import NamespaceName
from platforms.kubernetes.target import cluster_of, cluster_reference
from tenants.records import RecordKind, Reference


class Identity(Spec):
    tenant = Reference("tenant")
    name = Name(help_text="The tenant's name goes in front.")
    target = cluster_reference()


class SharedSpec(Identity, NamespaceSettings):
    stakater_quota = NamespaceName(required=False, help_text="If not the target's.", style=ADVANCED)
    adopt = serializers.BooleanField(required=False, help_text="Take it over if it exists.", style=ADVANCED)

    admin_only = {"adopt", "stakater_quota"}


def _spaces(spec: Values | None) -> list[Space]:
    if spec is None:
        return []
    settings = (spec.get(name, {}) for name in ("labels", "annotations", "resource_quota"))
    return [Space(f"{spec['tenant']}-{spec['name']}", "name", *settings)]


class SharedNamespace(RecordKind):
    """A Kubernetes namespace on shared nodes, with a quota and no nodes of its own."""

    name, plural = "namespace", "namespaces"
    spec = SharedSpec
    owner = Owner.TENANT
    fixed_fields = ("target",)
    listed_fields = ("target", "resource_quota")

    def review(self, changes: list[Change], draft: Draft) -> None:
        for change in changes:
            with change.blamed():
                target = cluster_of(change.record)
                unlimited = change.after and not change.after.get("resource_quota")
                if unlimited and target.spec["namespaces_by"] != "stakater":  # which has a quota of its own
                    raise Invalid({"resource_quota": ["Shared nodes need one, such as requests.cpu: 8."]})
                namespaces.review(change, draft, target, _spaces(change.after), _spaces(change.before))

    def render(self, record: Record) -> Iterator[Want]:
        return namespaces.wants(record, cluster_of(record), _spaces(record.spec), Confinement({}))
