"""The tenant operator, with the real one's blind spots. It makes no Keycloak group and no Vault engine."""

from contextlib import suppress

from platforms.kubernetes.client.api import Kubernetes, Object, api_path
from sandbox.hsm.client import Client
from sync.drivers.errors import TargetError

TENANTS = api_path("tapms.hpe.com/v1alpha3", "tenants", "tenants")
NAMESPACES = api_path("v1", "namespaces")
FINALIZER = "tapms.hpe.com/finalizer"
EXCLUSIVE = "tapms-exclusive-group-label"


def children(spec: Object) -> list[str]:
    return [f"{spec['tenantname']}-{child}" for child in spec["childnamespaces"]]


def is_deployed(tenant: Object) -> bool:
    """Whether the status echoes the spec. It can't echo an empty list, which is left out when stored."""
    spec, status = tenant["spec"], tenant.get("status", {})
    return (status.get("childnamespaces"), status.get("tenantresources")) == (
        children(spec) or "never",
        spec["tenantresources"] or "never",
    )


def ensure_namespace(api: Kubernetes, name: str) -> None:
    namespace = api.find(f"{NAMESPACES}/{name}") or api.create(NAMESPACES, {"metadata": {"name": name}})
    if "deletionTimestamp" in namespace["metadata"]:
        raise RuntimeError(f"The namespace {name} is still being deleted.")


class Tapms:
    def __init__(self, api: Kubernetes, hsm: Client, *, powers_off: bool) -> None:
        self.api, self.hsm, self.powers_off = api, hsm, powers_off
        self.stalled = False  # a fault: Keycloak is down, so the work stops after HSM

    def reconcile(self, tenant: Object) -> None:
        metadata, spec = tenant["metadata"], tenant["spec"]
        if "deletionTimestamp" in metadata:
            self.finalise(tenant)
        elif spec["tenantname"].startswith("vcluster") and not self.is_settled(tenant):
            self.deploy(tenant)

    def is_settled(self, tenant: Object) -> bool:
        finished = FINALIZER in tenant["metadata"].get("finalizers", ())
        return finished and is_deployed(tenant) and tenant["spec"].get("state") == "Deployed"

    def deploy(self, tenant: Object) -> None:
        metadata, spec, status = tenant["metadata"], tenant["spec"], tenant.get("status", {})
        for namespace in (spec["tenantname"], *children(spec)):
            ensure_namespace(self.api, namespace)
        self.change_groups(metadata["name"], status.get("tenantresources", []), spec["tenantresources"])
        if self.stalled:
            return
        self.delete_namespaces(set(status.get("childnamespaces", ())) - set(children(spec)))
        path = f"{TENANTS}/{metadata['name']}"
        echo = {"childnamespaces": children(spec), "tenantresources": spec["tenantresources"]}
        self.api.merge(f"{path}/status", {"status": echo | {"uuid": metadata["uid"]}})
        # The webhook decides what the state becomes.
        self.api.merge(path, {"metadata": {"finalizers": [FINALIZER]}, "spec": {"state": "Deploying"}})

    def change_groups(self, name: str, before: list[Object], after: list[Object]) -> None:
        """It compares the spec with its own status, never with HSM's members."""
        had, wants = ({each["type"]: each for each in entries} for entries in (before, after))
        for kind, entry in (had | wants).items():
            old, new = (set(side.get(kind, {}).get("xnames", ())) for side in (had, wants))
            if not (label := entry.get("hsmgrouplabel")):
                continue
            if label not in self.hsm.groups():
                exclusive = EXCLUSIVE if entry["enforceexclusivehsmgroups"] else ""
                self.hsm.add_group(label, new, exclusiveGroup=exclusive, tags=[name])
            for xname in old ^ new:
                with suppress(RuntimeError):  # a 404 or a 409 passes for success
                    if xname in new:
                        self.hsm("POST", f"/groups/{label}/members", {"id": xname})
                    else:
                        self.hsm("DELETE", f"/groups/{label}/members/{xname}")
                    if self.powers_off:
                        self.hsm("PATCH", f"/State/Components/{xname}/StateData", {"State": "Off"})

    def finalise(self, tenant: Object) -> None:
        spec = tenant["spec"]
        self.delete_namespaces({spec["tenantname"], *children(spec)})
        for label in {each.get("hsmgrouplabel") for each in spec["tenantresources"]} & set(self.hsm.groups()):
            self.hsm("DELETE", f"/groups/{label}")
        self.api.merge(f"{TENANTS}/{tenant['metadata']['name']}", {"metadata": {"finalizers": None}})

    def delete_namespaces(self, names: set[str]) -> None:
        for name in names:
            with suppress(TargetError):
                self.api.delete(f"{NAMESPACES}/{name}")
