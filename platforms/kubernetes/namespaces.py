"""Tenants' namespaces: checking their names, and rendering them as Kubernetes objects."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import Given
from core.models import Record, Site
from core.wants import Fields, Want
from platforms.kubernetes import admission, operator, policy
from platforms.kubernetes.client.terms import Object
from platforms.kubernetes.objects import ObjectType
from platforms.kubernetes.policy import Confinement
from platforms.kubernetes.syntax import POD_SECURITY, Labels, quantity
from platforms.kubernetes.target import ClusterSpec, is_openshift
from platforms.kubernetes.workloads import Workloads
from sync.models import Resource, Target
from sync.types import Observed, Sort
from tenants import access
from tenants.models import Tenant

RBAC = "rbac.authorization.k8s.io"
CLUSTER_ROLES = {"owner": "admin", "member": "edit", "viewer": "view"}
RESERVED = re.compile(f"{policy.SYSTEM}|^(default|tenantry)$")


@dataclass
class Space:
    """One namespace, as a record asks for it."""

    name: str
    field: str  # the spec field that names it, for errors
    labels: Labels
    annotations: Labels
    quota: Labels


class Namespace(ObjectType):
    name = kind = "Namespace"
    api_version, plural = "v1", "namespaces"
    sort = Sort.KEPT

    def observe(self, resource: Resource, document: Object) -> Observed:
        seen, holder = super().observe(resource, document), f"label:{policy.TENANT_ID}"
        # A namespace kept after removal still has a tenant's data, so another tenant can't take it over.
        if resource.wanted and resource.before is None and seen.fields[holder] != resource.wanted[holder]:
            seen.owner = None
        return seen

    def same(self, name: str, wanted: Given, found: Given) -> bool:
        return wanted == found or (name, wanted, found) == (f"label:{POD_SECURITY}", "baseline", "restricted")


class Quota(ObjectType):
    name = kind = "ResourceQuota"
    api_version, plural = "v1", "resourcequotas"
    sort = Sort.KEPT  # kept like its namespace, where workloads may still run

    def same(self, name: str, wanted: Given, found: Given) -> bool:
        """The server writes 1024Mi as 1Gi."""
        ours, theirs = (
            {key: quantity(text) for key, text in (hard or {}).items()} for hard in (wanted, found)
        )
        return ours == theirs


class RoleBinding(ObjectType):
    name = kind = "RoleBinding"
    api_version, plural = f"{RBAC}/v1", "rolebindings"


def subjects(target: Target, tenant: Tenant) -> tuple[str, dict[str, list[str]]]:
    """Whether the cluster knows a tenant's people as users or as groups, and their names by role."""
    if template := ClusterSpec.of(target).group_name:
        return "Group", {role: [template.format(tenant=tenant.name, role=role)] for role in CLUSTER_ROLES}
    members, template = access.members(tenant), ClusterSpec.of(target).user_name
    return "User", {
        role: [template.format(user=user) for user, held in members.items() if held == role]
        for role in CLUSTER_ROLES
    }


def wants(record: Record, target: Target, spaces: list[Space], confinement: Confinement) -> Iterator[Want]:
    if spaces and record.tenant:
        renderer = _Renderer(record, record.tenant, target, confinement)
        for space in spaces:
            yield from renderer.wants(space)


class _Renderer:
    """Holds what a record's namespaces share, so that it is looked up once."""

    def __init__(self, record: Record, tenant: Tenant, target: Target, confinement: Confinement) -> None:
        self.record, self.target = record, target
        self.adopt = record.spec.get("adopt", False)
        self.by_operator = ClusterSpec.of(target).namespaces_by == "stakater"
        self.subject_kind, self.people = subjects(target, tenant)
        installation = Site.get().installation
        self.policy = admission.binding_ref(target, installation)
        self.labels = {
            policy.GUARDED: installation,
            policy.TENANT: tenant.name,
            policy.TENANT_ID: str(tenant.pk),
        }
        self.annotations = confinement.annotations(openshift=is_openshift(target))
        self.to_prove = admission.proof_fields(confinement, guarded=admission.is_guarded(target))
        self.passed = admission.passed(record)
        quotas = target.resources.filter(type=Quota.name, contributions__record=record)
        self.quotas = set(quotas.values_list("key", flat=True))

    def wants(self, space: Space) -> Iterator[Want]:
        """Grant access only after the namespace is proven confined and has its quota.

        This applies only the first time: later, revoking access must not wait for either.
        """
        namespace = self._namespace(space)
        proof = self._want(admission.Confined.name, space.name, self.to_prove, [namespace.ref, self.policy])
        steps, new = [namespace, proof], space.name not in self.passed

        def after() -> list[str]:
            return [step.ref for step in steps] if new else [namespace.ref]

        if (key := f"{space.name}/tenantry") in self.quotas or space.quota:
            steps.append(self._want(Quota.name, key, {"spec.hard": space.quota or None}, after()))
        yield from steps
        for role, names in self.people.items():
            if names and not self.by_operator:
                key = f"{space.name}/tenantry-{CLUSTER_ROLES[role]}"
                yield self._want(RoleBinding.name, key, self._binding(role, names), after())

    def _want(self, type: str, key: str, fields: Fields, after: list[str]) -> Want:
        return Want(
            self.target.pk, type, key, fields, after, adopt=self.adopt and type != admission.Confined.name
        )

    def _namespace(self, space: Space) -> Want:
        # Set a Pod Security level: a privileged pod could take over its node and escape the pool.
        level = ClusterSpec.of(self.target).pod_security
        labels = {**({} if level == "privileged" else {POD_SECURITY: level}), **space.labels, **self.labels}
        annotations = {**space.annotations, **self.annotations}
        if self.by_operator:
            fields = operator.namespace_field(space.name, labels, annotations)
            fields |= operator.tenant_fields(self.record, self.target, self.subject_kind, self.people)
            first = [] if self.passed else [self.policy]  # the operator grants access at once
            return self._want(operator.Tenant.name, self.labels[policy.TENANT], fields, first)
        fields = {f"label:{key}": value for key, value in labels.items()}
        fields |= {f"annotation:{key}": value for key, value in annotations.items()}
        return self._want(Namespace.name, space.name, fields, [])

    def _binding(self, role: str, names: list[str]) -> Fields:
        return {
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": CLUSTER_ROLES[role]},
            "subjects": [{"apiGroup": RBAC, "kind": self.subject_kind, "name": name} for name in names],
        }


def review(change: Change, draft: Draft, target: Target, spaces: list[Space], had: list[Space]) -> None:
    """`spaces` are the record's after the change, and `had` before it."""
    old, new = ({space.name for space in listed} for listed in (had, spaces))
    if left := sorted(old - new):
        kept = "keep their data and stay confined" if left[1:] else "keeps its data and stays confined"
        draft.say(change, f"{', '.join(left)} {kept}. Nothing in a namespace is deleted.")
    if not spaces:
        return
    record, existing = change.record, Workloads(target).namespaces
    for space in spaces:
        if space.name not in old:
            _check_name(space, record, target, existing.get(space.name), draft)
    if ClusterSpec.of(target).namespaces_by == "stakater" and not operator.quota_name(record, target):
        raise Invalid(
            {"stakater_quota": ["Stakater's operator needs a Quota: name one here, or on the target."]}
        )
    if ClusterSpec.of(target).namespaces_by != "stakater" and change.alters("stakater_quota"):
        draft.warn(
            change, f"Stakater's quota has no effect on {target.name}, where Tenantry makes namespaces."
        )
    if admission.lacks_policy(target):
        draft.touch([target.pk])
    elif not admission.is_guarded(target):
        draft.warn(
            change, f"{target.name} has no admission policy, so pods can get around their confinement."
        )


def _check_name(space: Space, record: Record, target: Target, found: Fields | None, draft: Draft) -> None:
    adopting = record.spec.get("adopt")
    others = target.resources.filter(type=admission.Confined.name, key=space.name).exclude(
        tenant=record.tenant_id
    )
    problem = ""
    if len(space.name) > 63:
        problem = f"{space.name} is longer than 63 characters."
    elif RESERVED.search(space.name) or space.name in ClusterSpec.of(target).exempt_namespaces:
        problem = f"{space.name} is a name that the cluster keeps for itself."
    elif adopting and not draft.requester.is_admin:
        problem = "While adopt is set, only an admin may add a namespace."
    elif others.exists():
        problem = f"The name {space.name} is taken. Choose another."
    elif found is not None and found.get("tenant_id") != str(record.tenant_id) and not adopting:
        problem = f"The name {space.name} is taken. Choose another, or have an admin adopt it."
    if problem:
        raise Invalid({space.field: [problem]})
