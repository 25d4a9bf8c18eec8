"""The four policies of a server group: the hosts that they need, and whether they hold."""

from collections import Counter
from collections.abc import Iterable
from math import ceil

POLICIES = ("anti-affinity", "soft-anti-affinity", "affinity", "soft-affinity")


def is_hard(policy: str) -> bool:
    return not policy.startswith("soft-")


def hosts_needed(policy: str, size: int, max_server_per_host: int | None) -> int:
    if policy == "anti-affinity":
        return ceil(size / (max_server_per_host or 1))
    return 1 if is_hard(policy) else 0


def offending_hosts(policy: str, max_server_per_host: int | None, hosts: Iterable[str]) -> set[str]:
    """The hosts that violate the policy. `hosts` has each member's host, empty if it has none."""
    servers = Counter(filter(None, hosts))
    if policy.endswith("anti-affinity"):
        return {host for host, count in servers.items() if count > (max_server_per_host or 1)}
    return set(servers) if len(servers) > 1 else set()
