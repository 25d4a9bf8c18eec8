"""Flavors that fit a pool's hosts. Each is a share of one host, so that equal servers fill it exactly."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

from platforms.openstack.nova_config import Abilities

SHARES = (Fraction(1, 16), Fraction(1, 4), Fraction(1))
LARGEST_PINNED_SHARE = Fraction(1, 4)  # a pinned server must fit one NUMA node, whose size is unknown
LEFT_TO_THE_HOST = Fraction(1, 16)  # of its memory and disk
LEAST_GB_LEFT = 2
LARGEST_DISK_GB = 100  # hosts on shared storage each report all of it


@dataclass(frozen=True)
class Host:
    cpus: int
    memory_mb: int
    disk_gb: int
    abilities: Abilities


@dataclass(frozen=True, order=True)
class Size:
    cpus: int
    memory_gb: int
    alias: str
    devices: int
    pinned: bool
    disk_gb: int

    @property
    def name(self) -> str:
        devices = f"-{self.devices}x{self.alias}" if self.alias else ""
        return f"{self.cpus}c-{self.memory_gb}g{devices}{'-pinned' if self.pinned else ''}"

    @property
    def extra_specs(self) -> dict[str, str]:
        specs = {"hw:cpu_policy": "dedicated"} if self.pinned else {}
        return specs | ({"pci_passthrough:alias": f"{self.alias}:{self.devices}"} if self.alias else {})


def sizes(hosts: Iterable[Host]) -> list[Size]:
    """Every size fits at least one of the hosts. Of two with one name, the one with less disk is kept."""
    found = {size for host in hosts for size in _sizes_of(host)}
    return sorted({size.name: size for size in sorted(found, reverse=True)}.values())


def _sizes_of(host: Host) -> Iterator[Size]:
    abilities = host.abilities
    shared = abilities.shared_cpus
    if shared is None:
        shared = 0 if abilities.dedicated_cpus else host.cpus
    offers = [("", 0, share) for share in SHARES]
    for alias, total in abilities.aliases.items():
        counts = {total, *(2**power for power in range(total.bit_length()))} - {0}
        offers += [(alias, count, Fraction(count, total)) for count in counts]
    memory, disk = _usable(Fraction(host.memory_mb, 1024)), _usable(Fraction(host.disk_gb))
    for alias, count, offered in offers:
        for cpus, pinned in ((shared, False), (abilities.dedicated_cpus, True)):
            share = min(offered, LARGEST_PINNED_SHARE) if pinned else offered
            if cpus * share >= 1 and memory * share >= 1:
                disk_gb = min(int(disk * share), LARGEST_DISK_GB)
                yield Size(int(cpus * share), int(memory * share), alias, count, pinned, disk_gb)


def _usable(gigabytes: Fraction) -> Fraction:
    return max(Fraction(0), gigabytes - max(gigabytes * LEFT_TO_THE_HOST, Fraction(LEAST_GB_LEFT)))
