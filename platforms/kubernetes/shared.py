"""Namespaces on the nodes that no pool holds."""

from collections.abc import Iterator

from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import ADVANCED, Flag, Name
from core.kinds import Owner
from core.models import Record
from core.specs import Spec, Values
from core.wants import Want
from platforms.kubernetes import namespaces
from platforms.kubernetes.namespaces import Space
from platforms.kubernetes.policy import Confinement
from platforms.kubernetes.pools import NamespaceSettings
from platforms.kubernetes.specs import NamespaceName
from platforms.kubernetes.target import ClusterSpec, cluster_of, cluster_reference
from tenants.records import RecordKind, Reference


class Identity(Spec):
    tenant = Reference("tenant")
    name = Name(help_text="The tenant's name goes in front.")
    target = cluster_reference()


class SharedSpec(Identity, NamespaceSettings):
    stakater_quota = NamespaceName(required=False, help_text="If not the target's.", style=ADVANCED)
    adopt = Flag(required=False, help_text="Take it over if it exists.", style=ADVANCED)

    admin_only = {"adopt", "stakater_quota"}


def _spaces(values: Values | None) -> list[Space]:
    spec = SharedSpec.of(values)
    name = f"{spec.tenant}-{spec.name}"
    return [Space(name, "name", spec.labels, spec.annotations, spec.resource_quota)] if values else []


class SharedNamespace(RecordKind[Record]):
    """A Kubernetes namespace on shared nodes, with a quota and no nodes of its own."""

    name, plural = "namespace", "namespaces"
    spec = SharedSpec
    owner = Owner.TENANT
    fixed_fields = ("target",)
    listed_fields = ("target", "resource_quota")

    def review(self, changes: list[Change[Record]], draft: Draft) -> None:
        for change in changes:
            with change.blamed():
                target = cluster_of(change.record)
                unlimited = change.after and not SharedSpec.of(change.after).resource_quota
                # Stakater's operator has a quota of its own.
                if unlimited and ClusterSpec.of(target).namespaces_by != "stakater":
                    raise Invalid({"resource_quota": ["Shared nodes need one, such as requests.cpu: 8."]})
                namespaces.review(change, draft, target, _spaces(change.after), _spaces(change.before))

    def render(self, record: Record) -> Iterator[Want]:
        return namespaces.wants(record, cluster_of(record), _spaces(record.spec), Confinement({}))
