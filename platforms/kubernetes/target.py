"""A Kubernetes cluster as a target: its options, and how it is reached and checked."""

import re
from collections.abc import Iterator
from typing import Any

from rest_framework import serializers

from core.changes import Change, Draft
from core.errors import Invalid
from core.models import Record
from core.specs import Spec
from platforms.kubernetes import watching
from platforms.kubernetes.client.terms import Right
from platforms.kubernetes.specs import ADVANCED, Checked, NamespaceName
from platforms.kubernetes.syntax import check_key
from sync.drivers.errors import Cause, TargetError
from sync.kinds import CredentialsFile
from sync.models import Target
from sync.types import TargetType, target_type
from tenants.records import Reference

POLICIES = "validatingadmissionpolicies.admissionregistration.k8s.io"
ROLE_BINDINGS = "rolebindings.rbac.authorization.k8s.io"
TO_OBSERVE = [
    *(Right("list", resource) for resource in ("nodes", "namespaces", "pods", "daemonsets.apps")),
    Right("watch", "nodes"),
]
FOR_POOLS = [Right("patch", "nodes"), Right("create", "pods"), Right("create", "pods/eviction")]
FOR_MAKERS = {
    "tenantry": [
        *(Right(verb, what) for what in ("namespaces", ROLE_BINDINGS) for verb in ("create", "patch")),
        Right("delete", ROLE_BINDINGS),
        *(
            Right("bind", "clusterroles.rbac.authorization.k8s.io", role)
            for role in ("admin", "edit", "view")
        ),
    ],
    "stakater": [Right(verb, "tenants.tenantoperator.stakater.com") for verb in ("create", "patch")],
}


class Template(serializers.CharField):
    def __init__(self, needs: list[str], **kwargs: Any) -> None:
        super().__init__(max_length=200, style=ADVANCED, **kwargs)
        self.needs = sorted(f"{{{name}}}" for name in needs)

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data)
        if sorted(re.findall(r"\{\w+\}|[{}]", text)) != self.needs:
            raise Invalid(f"Use {' and '.join(self.needs)} once, and no other braces.")
        return text


def _choice(*choices: str, help_text: str) -> serializers.ChoiceField:
    return serializers.ChoiceField(choices, default=choices[0], help_text=help_text, style=ADVANCED)


class ClusterSpec(Spec):
    credentials = CredentialsFile(help_text="A kubeconfig in the credentials folder.")
    kube_context = serializers.CharField(
        max_length=253, required=False, help_text="If not the kubeconfig's current one.", style=ADVANCED
    )
    distribution = _choice(
        "detect", "kubernetes", "openshift", help_text="Decides which annotation selects a namespace's nodes."
    )
    namespaces_by = _choice(
        "tenantry", "stakater", help_text="Who makes namespaces: we, or Stakater's Multi-Tenant Operator."
    )
    stakater_quota = NamespaceName(
        required=False, help_text="The operator's Quota for tenants that name no other.", style=ADVANCED
    )
    admission_policy = _choice(
        "own", "cluster", "none", help_text="Which namespaces the policy that guards pools applies to."
    )
    exempt_namespaces = serializers.ListField(
        child=NamespaceName(),
        required=False,
        help_text="Of agents that a cluster-wide policy must spare, besides kube-* and openshift-*.",
        style=ADVANCED,
    )
    pod_security = _choice(
        "baseline", "restricted", "privileged", help_text="The Pod Security level of tenants' namespaces."
    )
    user_name = Template(["user"], default="{user}", help_text="A member's name there, such as oidc:{user}.")
    group_name = Template(
        ["tenant", "role"], required=False, help_text="Bind groups, not users: such as {tenant}-{role}s."
    )
    rack_label = Checked(
        check_key, default="topology.kubernetes.io/rack", help_text="Names a Node's rack.", style=ADVANCED
    )
    hypervisor_label = Checked(
        check_key, required=False, help_text="Names the host that a virtual Node runs on.", style=ADVANCED
    )


@target_type
class Cluster(TargetType):
    name, spec = "kubernetes", ClusterSpec

    def connect(self, target: Target) -> Any:
        from platforms.kubernetes.client.api import Kubernetes

        kubeconfig = target.credential()
        assert kubeconfig is not None
        return Kubernetes(kubeconfig, context=target.spec.get("kube_context"))

    def check(self, target: Target, client: Any) -> None:
        if missing := [str(right) for right in _rights(target) if not client.may(right)]:
            message = f"The account lacks the right to {', '.join(missing)}. Apply deploy/rbac.yaml."
            raise TargetError(Cause.RIGHTS, message)

    def identity(self, client: Any) -> str:
        return str(client.identity())

    def review(self, change: Change, draft: Draft) -> None:
        target = change.record
        if change.before and change.alters("namespaces_by") and target.used_by.filter(removed=False).exists():
            raise Invalid({"namespaces_by": ["This can't change while records use the cluster."]})
        if change.alters("admission_policy") and target.spec["admission_policy"] == "none":
            draft.warn(change, "Without the admission policy, a tenant's pod can reach other pools' nodes.")
        if change.alters("admission_policy") and target.spec["admission_policy"] == "cluster":
            text = "Outside the exempt namespaces, pods that name a node or tolerate every taint are refused."
            draft.warn(change, f"{text} Many agents do so: exempt theirs.")

    def watch(self, target: Target, client: Any) -> Iterator[tuple[str, str] | None]:  # type: ignore[override]
        return watching.changed_nodes(target, client)


def _rights(target: Target) -> list[Right]:
    """A cluster that offers no nodes may be there only for another platform's objects."""
    if target.spec["observe_only"] or not target.spec.get("offer"):
        return TO_OBSERVE
    policy = [] if target.spec["admission_policy"] == "none" else [Right("create", POLICIES)]
    return [*TO_OBSERVE, *FOR_POOLS, *FOR_MAKERS[target.spec["namespaces_by"]], *policy]


def is_openshift(target: Target) -> bool:
    distribution = target.spec["distribution"]
    return distribution == "openshift" or (distribution == "detect" and bool(target.fact("openshift")))


def cluster_reference() -> Reference:
    return Reference("target", where={"type": [Cluster.name]}, help_text="The cluster.")


def cluster_of(record: Record) -> Target:
    return Target.objects.get(name=record.spec["target"])
