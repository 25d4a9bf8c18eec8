"""The Slurm operator's SlurmCluster. Its status is undocumented, so readiness comes from its Deployments."""

from collections.abc import Iterator
from contextlib import suppress

from core.fields import Given
from core.specs import Values
from platforms.cray import ranges
from platforms.cray.slurm import values
from platforms.cray.slurm.allotments import VNI_FIELD
from platforms.cray.slurm.commands import DAEMONS
from platforms.cray.slurm.specs import ADDRESS_FIELDS
from platforms.cray.specs import HsmSpec
from platforms.cray.survey import foreign_objects
from platforms.kubernetes.client import Client
from platforms.kubernetes.client.terms import Object, api_path
from platforms.kubernetes.objects import ObjectType, key_of
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource, Target
from sync.types import Edit, Observed, Session

API_VERSION = "wlm.hpe.com/v1alpha1"
CLUSTERS = api_path(API_VERSION, "slurmclusters")
IDENTITY = ("tapmsTenantName", "tapmsTenantVersion", "config.hsmGroup", *ADDRESS_FIELDS, VNI_FIELD)
# A site's sssd.conf may hold its directory's password, so we never read one in.
UNREAD = "sssd.sssdConf"


def settings_in(spec: Object) -> Values:
    """The known, valid fields of an existing SlurmCluster. Its other fields are left unmanaged."""
    flat = values.flattened(spec)
    kept = {path: str(flat[path]) for path in IDENTITY if path in flat}
    for path in values.CHECKS:
        if path != UNREAD and flat.get(path) not in (None, ""):
            with suppress(ValueError):
                kept[path] = values.cleaned(path, flat[path])
    return kept


def find_clusters(target: Target) -> Values:
    try:
        documents = foreign_objects(target, ClusterObject.name, CLUSTERS) if HsmSpec.of(target).tapms else []
    except TargetError as error:
        if error.cause is not Cause.MISSING:  # a system may have TAPMS and no Slurm operator
            raise
        documents = []
    return {"slurm-clusters": {key_of(each): settings_in(each.get("spec", {})) for each in documents}}


def readiness(deployment: Object | None) -> str:
    if deployment is None:
        return "missing"
    status, wanted = deployment.get("status", {}), max(deployment["spec"].get("replicas", 1), 1)
    if status.get("readyReplicas", 0) < wanted:
        return "not ready"
    behind = (
        status.get("observedGeneration", deployment["metadata"]["generation"])
        < deployment["metadata"]["generation"]
    )
    return "restarting" if behind or status.get("replicas", wanted) > wanted else "ready"


def clashes(ours: Values, theirs: Values) -> Iterator[str]:
    addresses = {theirs.get(field) for field in ADDRESS_FIELDS}
    yield from (ours[field] for field in ADDRESS_FIELDS if ours[field] in addresses)
    with suppress(KeyError, ValueError):
        block = ranges.parse_vnis(ours[VNI_FIELD])
        if list(ranges.gaps(block, ranges.parse_vnis(theirs[VNI_FIELD]))) != block:
            yield f"VNIs of {ours[VNI_FIELD]}"


class ClusterObject(ObjectType):
    name, kind, plural = "slurm-cluster", "SlurmCluster", "slurmclusters"
    api_version = API_VERSION
    timeout_seconds = 1800.0  # the database comes up first, one pod after another

    def field_path(self, name: str) -> str:
        return f"spec.{name}"

    def same(self, name: str, wanted: Given, found: Given) -> bool:
        return wanted == found or (type(found) is int and wanted == str(found))  # a quantity may be either

    def disruptive(self, edit: Edit) -> bool:
        return edit.action == "update" and bool(edit.changes)

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        found = super().read(session, resources)
        namespaces = {key.partition("/")[0] for key in found}
        path = api_path("apps/v1", "deployments", next(iter(namespaces)) if len(namespaces) == 1 else "")
        wanted = {f"{key}-{daemon}" for key in found for daemon in DAEMONS}
        listed = session.client.each(path) if found else ()
        deployments = {key_of(each): each for each in listed if key_of(each) in wanted}
        for key, seen in found.items():
            states = {daemon: readiness(deployments.get(f"{key}-{daemon}")) for daemon in DAEMONS}
            seen.facts = {"daemons": states}
            unready = [f"{daemon} is {state}" for daemon, state in states.items() if state != "ready"]
            if unready and not seen.terminating:
                seen.waiting = (
                    f"Slurm is not up: {', '.join(unready)}. See kubectl get pods -n {key.partition('/')[0]}."
                )
        return found

    def write(self, session: Session[Client], edit: Edit) -> None:
        """Returns nothing, so that the Deployments are read before the cluster counts as live."""
        super().write(session, edit)

    def create(self, session: Session[Client], resource: Resource, document: Object) -> Object:
        """Recheck for clashes: someone may have made a cluster by hand since the addresses were chosen."""
        ours = values.flattened(document["spec"])
        for other in session.client.each(CLUSTERS):
            if key_of(other) != resource.key and (
                shared := list(clashes(ours, settings_in(other.get("spec", {}))))
            ):
                problem = f"Another SlurmCluster now uses {', '.join(shared)}."
                raise TargetError(Cause.REFUSED, f"{problem} Remove this cluster and ask for it again.")
        return super().create(session, resource, document)
