"""What HSM knows of its nodes, and of the groups that are not ours."""

from itertools import islice

from core import hostlist
from core.models import Site
from core.specs import Values
from nodes.platforms import Seen
from platforms.cray import xnames
from platforms.cray.client.hsm import Component, Hardware, Hsm
from platforms.cray.groups import owner_of
from platforms.cray.proofs import LabelGuard
from sync.drivers.errors import Cause, TargetError
from sync.models import Target

COMPUTE, APPLICATION = "Compute", "Application"
# "Off" is not a broken state: the node's tenant boots it.
BROKEN_STATES = ("Unknown", "Empty", "Halt")


def discover(target: Target, client: Hsm) -> tuple[list[Seen], Values]:
    installation = Site.get().installation
    guards = target.resources.filter(type=LabelGuard.name, wanted__isnull=False)
    tenants = dict(guards.values_list("key", "wanted__tenant"))
    listed = client.groups()
    if not listed and any(map(client.group, islice(target.fact("groups", {}), 3))):
        raise TargetError(Cause.GARBLED, "HSM suddenly lists no groups, so the inventory is left as it was.")
    foreign = [
        group
        for group in listed.values()
        if owner_of(group) != installation and tenants.get(group.label) not in group.tags
    ]
    holders = {xname: group.label for group in foreign if group.exclusive for xname in group.members}
    hardware = client.hardware()
    nodes = [
        seen(node, hardware.get(node.xname, Hardware()), holders.get(node.xname)) for node in client.nodes()
    ]
    groups = {
        group.label: {"nodes": hostlist.fold(group.members), "exclusive": group.exclusive, "tags": group.tags}
        for group in foreign
    }
    return nodes, {"groups": groups}


def seen(node: Component, hardware: Hardware, holder: str | None) -> Seen:
    reserved = ""
    if node.role not in (COMPUTE, APPLICATION, ""):
        reserved = f"Its role is {node.role}."
    elif holder:
        reserved = f"It is in the exclusive HSM group {holder}."[:300]
    labels = {"subrole": node.subrole, "arch": node.arch, "nid": str(node.nid or "")}
    return Seen(
        node.xname,
        role=node.role,
        state=node.state if node.enabled else "Disabled",
        healthy=node.enabled and node.state not in BROKEN_STATES,
        reserved=reserved,
        uuid=hardware.uuid,
        serial=hardware.serial,
        rack=xnames.cabinet(node.xname),
        cpus=hardware.cpus,
        cpu_model=hardware.cpu_model,
        memory_gib=hardware.memory_mib // 1024,
        gpus=hardware.gpus.total(),
        gpu_model=max(sorted(hardware.gpus), key=hardware.gpus.__getitem__, default=""),
        labels={name: value for name, value in labels.items() if value},
    )
