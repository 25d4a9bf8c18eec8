"""What Nova's API doesn't tell: how its hosts and its scheduler are configured.

The app that manages nova.conf knows, and registers its answers here at start-up.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Abilities:
    """What servers on one host can be given."""

    aliases: Mapping[str, int] = field(default_factory=dict)  # PCI alias -> devices that it matches here
    shared_cpus: int | None = None  # CPUs for unpinned servers, where the configuration limits them
    dedicated_cpus: int = 0
    after: Collection[str] = field(default=(), compare=False)  # refs that are live once this is deployed


@dataclass(frozen=True)
class Scheduler:
    filters: Collection[str]
    limits_tenants: bool  # [scheduler] limit_tenants_to_placement_aggregate


# (OpenStack target, node ids) -> abilities by node id, by the approved records.
ability_sources: list[Callable[[Any, Collection[int]], Mapping[int, Abilities]]] = []

# OpenStack target -> the scheduler's options as last deployed, or None where that is not known.
scheduler_sources: list[Callable[[Any], Scheduler | None]] = []


def abilities(target: Any, nodes: Collection[int]) -> dict[int, Abilities]:
    known = {node: found for source in ability_sources for node, found in source(target, nodes).items()}
    return {node: known.get(node, Abilities()) for node in nodes}


def scheduler(target: Any) -> Scheduler | None:
    return next(filter(None, (source(target) for source in scheduler_sources)), None)
