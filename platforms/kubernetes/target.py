"""A Kubernetes cluster as a target: its options, and the rights that its account needs."""

import re
from typing import Unpack

from core.errors import Invalid
from core.fields import ADVANCED, Choice, Given, ListOf, Text, TextOptions
from core.models import Record
from nodes.specs import PlatformSpec
from platforms.kubernetes.client.terms import Right
from platforms.kubernetes.specs import Checked, NamespaceName
from platforms.kubernetes.syntax import check_key
from sync.models import Target
from sync.specs import CredentialsFile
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


class Template(Text):
    def __init__(self, needs: list[str], **options: Unpack[TextOptions]) -> None:
        super().__init__(**options | {"max_length": 200, "style": ADVANCED})
        self.needs = sorted(f"{{{name}}}" for name in needs)

    def to_internal_value(self, data: Given) -> str:
        text = super().to_internal_value(data)
        if sorted(re.findall(r"\{\w+\}|[{}]", text)) != self.needs:
            raise Invalid(f"Use {' and '.join(self.needs)} once, and no other braces.")
        return text


def _choice(*choices: str, help_text: str) -> Choice:
    return Choice(choices, default=choices[0], help_text=help_text, style=ADVANCED)


class ClusterSpec(PlatformSpec):
    credentials = CredentialsFile(help_text="A kubeconfig in the credentials folder.")
    kube_context = Text(
        max_length=253, required=False, help_text="If not the kubeconfig's current one.", style=ADVANCED
    )
    distribution = _choice(
        "detect", "kubernetes", "openshift", help_text="Decides which annotation selects a namespace's nodes."
    )
    namespaces_by = _choice(
        "tenantry", "stakater", help_text="Who creates namespaces: Tenantry, or Stakater's operator."
    )
    stakater_quota = NamespaceName(
        required=False, help_text="The operator's Quota for tenants that name no other.", style=ADVANCED
    )
    admission_policy = _choice(
        "own", "cluster", "none", help_text="Which namespaces the policy that guards pools applies to."
    )
    exempt_namespaces = ListOf(
        NamespaceName(),
        required=False,
        help_text="Namespaces that a cluster-wide policy skips, besides kube-* and openshift-*.",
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


def rights_needed(target: Target) -> list[Right]:
    """Read-only rights if the cluster offers no nodes: it may only host another platform's objects."""
    if ClusterSpec.of(target).observe_only or not ClusterSpec.of(target).offer:
        return TO_OBSERVE
    policy = [] if ClusterSpec.of(target).admission_policy == "none" else [Right("create", POLICIES)]
    return [*TO_OBSERVE, *FOR_POOLS, *FOR_MAKERS[ClusterSpec.of(target).namespaces_by], *policy]


def is_openshift(target: Target) -> bool:
    distribution = ClusterSpec.of(target).distribution
    return distribution == "openshift" or (distribution == "detect" and bool(target.fact("openshift")))


def cluster_reference() -> Reference:
    return Reference("target", ["kubernetes"], help_text="The cluster.")


def cluster_of(record: Record) -> Target:
    return Target.objects.get(name=record.spec["target"])
