"""The Tenants on a system's management cluster that are not ours."""

from typing import cast

from core.models import Site
from core.specs import Values
from platforms.cray.layout import NAMESPACE
from platforms.cray.releases import RELEASES
from platforms.cray.specs import HsmSpec
from platforms.cray.tenant_object import PLAIN, TenantObject
from platforms.kubernetes.client import Client
from platforms.kubernetes.client.terms import Object, api_path
from platforms.kubernetes.objects import key_of, mark_of
from sync.clients import verified_client
from sync.drivers.errors import Cause, TargetError
from sync.models import Target


def foreign_objects(target: Target, type: str, path: str) -> list[Object]:
    """The objects that we don't manage, including abandoned ones that may still carry our mark."""
    cluster, installation = target.linked("tapms"), Site.get().installation
    managed = cluster.resources.filter(type=type, abandon=False).values_list("key", flat=True)
    before = set(managed.all())
    documents = list(cast(Client, verified_client(cluster)).each(path))
    ours = before.union(managed)  # one may be made or deleted during the listing
    return [each for each in documents if mark_of(each) != installation or key_of(each) not in ours]


def find_tenants(target: Target) -> Values:
    if not HsmSpec.of(target).tapms:
        return {"tapms-tenants": {}}
    version = RELEASES[HsmSpec.of(target).csm].tenant_api
    try:
        documents = foreign_objects(target, TenantObject.name, api_path(version, "tenants", NAMESPACE))
    except TargetError as error:
        if error.cause is not Cause.MISSING:
            raise
        problem = (
            f"{HsmSpec.of(target).tapms} has no Tenants of {version}. Check the cluster and the CSM release."
        )
        raise TargetError(error.cause, problem) from error
    kept = (*PLAIN, "tenantresources")  # not its hooks, whose addresses may hold secrets
    specs = {
        each["metadata"]["name"]: {name: each["spec"].get(name) for name in kept}
        for each in documents
        if "spec" in each
    }
    return {"tapms-tenants": specs}
