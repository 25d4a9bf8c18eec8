"""For `tenantry import manifests`: Tenants, SlurmClusters, and HSM groups as HSM prints them."""

from typing import Any

from django.db.models import Q
from rest_framework import serializers

from core.errors import Invalid, explain
from core.specs import Values
from nodes.models import Pool
from platforms.cray.adoption import Adoption
from platforms.cray.slurm import values
from platforms.cray.slurm.adoption import add_cluster, own_cluster
from platforms.cray.slurm.cluster_object import settings_in
from platforms.kubernetes import manifests
from platforms.kubernetes.client.terms import Object
from sync.models import Target

# The fields that we read from each manifest. Unlike specs, these serializers ignore unknown fields.


class Named(serializers.Serializer):
    name = serializers.CharField()


class Namespaced(Named):
    namespace = serializers.CharField(required=False)


class Entry(serializers.Serializer):
    type = serializers.CharField()
    hsmgrouplabel = serializers.CharField(required=False)
    xnames = serializers.ListField(child=serializers.CharField())


class TenantSpec(serializers.Serializer):
    tenantname = serializers.CharField()
    childnamespaces = serializers.ListField(child=serializers.CharField())
    tenantresources = Entry(many=True)


class TenantManifest(serializers.Serializer):
    metadata = Named()
    spec = TenantSpec()


class ClusterManifest(serializers.Serializer):
    metadata = Namespaced()
    spec = serializers.DictField()


class GroupMembers(serializers.Serializer):
    ids = serializers.ListField(child=serializers.CharField())


class GroupManifest(serializers.Serializer):
    label = serializers.CharField()  # type: ignore[assignment]
    members = GroupMembers()


SHAPES = {"Tenant": TenantManifest, "SlurmCluster": ClusterManifest, "HSM group": GroupManifest}


class CrayReader(manifests.ManifestReader):
    groups = ("tapms.hpe.com", "wlm.hpe.com", "")

    def read_objects(self, objects: list[Object], target: Target | None) -> list[Values]:
        gathered = Adoption(_system(target))
        by_kind: dict[str, list[Any]] = {kind: [] for kind in SHAPES}
        for document in objects:
            kind = str(document.get("kind")) if "apiVersion" in document else "HSM group"
            if kind not in SHAPES:
                raise ValueError(
                    f"A {kind[:80]} can't be imported, only a Tenant, a SlurmCluster or an HSM group."
                )
            try:
                by_kind[kind].append(SHAPES[kind]().run_validation(document))
            except Invalid as error:
                raise ValueError(f"{kind} number {len(by_kind[kind]) + 1}: {explain(error)}") from error
        for tenant in by_kind["Tenant"]:
            gathered.add_tenant(tenant["metadata"]["name"], tenant["spec"])
        for cluster in by_kind["SlurmCluster"]:
            _add_cluster(gathered, cluster["metadata"], cluster["spec"])
        for group in by_kind["HSM group"]:
            gathered.add_group(group["label"].lower(), group["members"]["ids"])
        return gathered.specs


def _system(target: Target | None) -> Target:
    systems = Target.objects.filter(type="hsm", removed=False)
    chosen = systems
    if target:
        users = target.used_by.all() if target.type == "kubernetes" else ()
        chosen = systems.filter(Q(pk=target.pk) | Q(pk__in=users))
    if len(chosen) != 1:
        names = ", ".join(system.name for system in systems) or "none is connected yet"
        raise Invalid({"target": [f"Name a target of type hsm: {names}."]})
    return chosen[0]


def _add_cluster(gathered: Adoption, metadata: Object, spec: Object) -> None:
    name, found = metadata["name"], settings_in(spec)
    pool = _pool_of(gathered, found.get("tapmsTenantName", ""), name)
    key = f"{metadata.get('namespace') or found['tapmsTenantName'] + '-slurm'}/{name}"
    if key not in gathered.fact("slurm-clusters") and not own_cluster(gathered, pool, name):
        found |= _settings_to_create(name, spec, found)
    add_cluster(gathered, pool, key, found)


def _pool_of(gathered: Adoption, tenantname: str, cluster: str) -> Pool:
    if pool := gathered.pool_of(tenantname):
        return pool
    for object_name, spec in gathered.target.fact("tapms-tenants", {}).items():
        if spec["tenantname"] == tenantname:
            return gathered.add_tenant(object_name, spec)
    raise ValueError(
        f"The tenant of the SlurmCluster {cluster} is neither in the file nor on {gathered.target.name}."
    )


def _settings_to_create(name: str, spec: Object, kept: Values) -> Values:
    """Validate the fields that adoption skips. An existing cluster keeps them; a new one would lose them."""
    settings = {}
    for path, value in values.flattened(spec).items():
        if path not in kept:
            try:
                settings[path] = values.cleaned(path, value)
            except ValueError as error:
                raise ValueError(f"SlurmCluster {name}, spec.{path}: {error}") from error
    return settings
