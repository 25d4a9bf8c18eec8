"""Puts the machines of a running OpenShift cluster in a server group, through their MachineSet."""

from collections.abc import Iterator

from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import Matching
from core.models import Record
from core.specs import Spec, Values
from core.wants import Want, ref
from platforms.kubernetes.client import Client
from platforms.kubernetes.client.terms import Object, api_path
from platforms.kubernetes.resources import MACHINE_API
from platforms.openstack.installer import PROVIDER_SPEC, provider_spec
from sync.compare import resolved
from sync.drivers.errors import Cause, TargetError
from sync.models import Contribution, Resource, Target
from sync.types import Observed, ResourceType, Session, Sort
from tenants.records import Reference

API = "machine.openshift.io/v1beta1"
PROVIDER = ".".join(PROVIDER_SPEC)
SET_LABEL = "machine.openshift.io/cluster-api-machineset"


class MachineSetSpec(Spec):
    target = Reference("target", ["kubernetes"], label="Cluster")
    name = Matching(
        r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?\Z", max_length=63, style={"placeholder": "ostest-worker-0"}
    )


def _address(machine_set: Values) -> tuple[int, str]:
    return Target.objects.get(name=machine_set["target"]).pk, f"{MACHINE_API}/{machine_set['name']}"


def review(change: Change[Record], draft: Draft) -> None:
    if not change.alters("machineset"):
        return
    if old := (change.before or {}).get("machineset"):
        draft.say(change, f"New machines of {old['name']} no longer join this group.")
    if not (new := (change.after or {}).get("machineset")):
        return
    target_id, key = _address(new)
    shares = Contribution.objects.filter(resource__ref=ref(target_id, "MachineSet", key), share__isnull=False)
    if not (draft.requester.is_admin or shares.filter(record__tenant=change.record.tenant_id).exists()):
        raise Invalid({"machineset": ["Only an admin may bind a MachineSet that is not yet the tenant's."]})
    draft.warn(
        change,
        f"New machines of {new['name']} join this group, in place of any that it names now. The cluster must "
        "run in the tenant's project. Machines that exist stay outside the group until they are replaced.",
    )


def wants(record: Record, group: Want) -> Iterator[Want]:
    if machine_set := record.spec.get("machineset"):
        target_id, key = _address(machine_set)
        yield (machines := Want(target_id, "machines", key, {"group": group.remote_id}, [group.ref]))
        # Clear the name: it would have to match the id, and names aren't unique.
        fields = {f"{PROVIDER}.serverGroupID": group.remote_id, f"{PROVIDER}.serverGroupName": None}
        yield Want(target_id, "MachineSet", key, fields, [group.ref, machines.ref])


class Machines(ResourceType[Client]):
    """Whether a MachineSet is one for OpenStack, and which of its machines were made without the group."""

    name = "machines"
    sort = Sort.PROOF

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        return {resource.key: self._observed(session, resource) for resource in resources}

    def _observed(self, session: Session[Client], resource: Resource) -> Observed:
        name = resource.key.rpartition("/")[2]
        machine_set = session.client.find(api_path(API, "machinesets", MACHINE_API, name))
        if machine_set is None:
            return Observed(waiting=f"{session.target.name} has no MachineSet {name}.")
        if provider_spec(machine_set) is None:
            return Observed(failure=f"The MachineSet {name} does not make OpenStack servers.")
        try:
            machines = session.client.list(
                api_path(API, "machines", MACHINE_API), labels=f"{SET_LABEL}={name}"
            )
        except TargetError as error:
            if error.cause not in (Cause.RIGHTS, Cause.MISSING):
                raise
            return Observed()
        group = resolved(resource, session)["group"]
        older = {m["metadata"]["name"]: _server(m) for m in machines if _group(m) != group}
        return Observed(facts={"older": older})


def _server(machine: Object) -> str:
    return machine["spec"].get("providerID", "").rpartition("/")[2]


def _group(machine: Object) -> str | None:
    return machine["spec"].get("providerSpec", {}).get("value", {}).get("serverGroupID")
