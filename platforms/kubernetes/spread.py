"""Infrastructure nodes that would fail together."""

from collections import defaultdict
from collections.abc import Collection

from core.text import brief
from nodes.models import Sighting
from nodes.platforms import platforms
from platforms.kubernetes.target import ClusterSpec
from sync.models import Target

ZONE = "topology.kubernetes.io/zone"


def warnings(target: Target, nodes: Collection[Sighting]) -> list[str]:
    uuids = [one.node.uuid for one in nodes if one.node.uuid]
    hosts = {
        uuid: host for platform in platforms().values() for uuid, host in platform.hypervisors(uuids).items()
    }
    sharers = defaultdict(list)
    for one in nodes:
        domains = {
            "hypervisor": one.labels.get(ClusterSpec.of(target).hypervisor_label) or hosts.get(one.node.uuid),
            "rack": one.node.rack,
            "zone": one.labels.get(ZONE),
        }
        for sort, domain in domains.items():
            if domain:
                sharers[f"{sort} {domain}"].append(one.name)
    return [
        f"The infrastructure nodes {brief(names)} share the {domain}, and would fail together."
        for domain, names in sorted(sharers.items())
        if names[1:]
    ]
