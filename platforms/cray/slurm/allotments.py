"""Gives each cluster its four addresses and its block of VNIs."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address

from core.errors import Invalid
from core.specs import Values
from platforms.cray import ranges
from platforms.cray.slurm.models import Allotment, Cluster
from platforms.cray.slurm.specs import ADDRESS_FIELDS, ClusterSpec
from platforms.cray.specs import HsmSpec

VNI_FIELD = "config.vniRange"
Sort = Allotment.Sort


def allot(cluster: Cluster, strangers: list[Values]) -> None:
    """`strangers` are the settings of the system's SlurmClusters that are not ours."""
    found = [stranger.get(field) for stranger in strangers for field in ADDRESS_FIELDS]
    _store(cluster, Sort.ADDRESS, (int(IPv4Address(one)) for one in _addresses(cluster, found)))
    _store(cluster, Sort.VNI, _vnis(cluster, [stranger.get(VNI_FIELD) for stranger in strangers]))


def _addresses(cluster: Cluster, in_use: list[str | None]) -> list[str]:
    target = cluster.pool.target
    numbers = Allotment.objects.filter(target=target, sort=Sort.ADDRESS).values_list("number", flat=True)
    taken = [range(number, number + 1) for number in numbers]
    for text in filter(None, [HsmSpec.of(target).slurm_excluded, *in_use]):
        with suppress(ValueError):  # an unmanaged cluster's field may be malformed
            taken += ranges.parse_addresses(text)
    if given := ClusterSpec.of(cluster).addresses:
        if clashing := [one for one in given if any(int(IPv4Address(one)) in span for span in taken)]:
            raise Invalid({"addresses": [f"In use or excluded: {', '.join(clashing)}."]})
        return given
    offered = ranges.parse_addresses(HsmSpec.of(target).slurm_addresses)
    free = ranges.free_addresses(offered, taken, len(ADDRESS_FIELDS))
    if len(free) < len(ADDRESS_FIELDS):
        lack = f"A cluster needs 4 addresses, and {target.name} has {len(free)} free."
        raise Invalid({"pool": [f"{lack} An admin can add some to its slurm_addresses."]})
    return free


def _vnis(cluster: Cluster, in_use: list[str | None]) -> range:
    target = cluster.pool.target
    taken = list(Allotment.objects.filter(target=target).blocks().values())
    for text in filter(None, [HsmSpec.of(target).slurm_excluded_vnis, *in_use]):
        with suppress(ValueError):
            taken += ranges.parse_vnis(text)
    if given := ClusterSpec.of(cluster).vnis:
        (block,) = ranges.parse_vnis(given)
        if list(ranges.gaps([block], taken)) != [block]:
            raise Invalid({"vnis": [f"Some of {given} are in use or excluded."]})
        return block
    if not HsmSpec.of(target).has("slurm_vnis") or not cluster.is_set_up_here:
        return range(0)
    size = HsmSpec.of(target).slurm_vnis_each
    if free := ranges.free_vnis(ranges.parse_vnis(HsmSpec.of(target).slurm_vnis), taken, size):
        return free
    lack = f"{target.name} has no free block of {size:,} VNIs."
    raise Invalid({"pool": [f"{lack} An admin can add some to its slurm_vnis."]})


def _store(cluster: Cluster, sort: str, numbers: Iterable[int]) -> None:
    owners = {"target_id": cluster.pool.target_id, "cluster_id": cluster.pk}
    Allotment.objects.bulk_create(Allotment(sort=sort, number=number, **owners) for number in numbers)
