"""Host and scheduler settings, which Nova's API doesn't expose.

`platforms.nova_config` manages nova.conf, and supplies them through `NovaHooks`.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from core.registry import hooks
from sync.models import Target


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


class NovaHooks:
    def abilities(self, cloud: Target, node_ids: Collection[int]) -> dict[int, Abilities]:
        """Each node's abilities under the approved records, by node id."""
        return {}

    def scheduler(self, cloud: Target) -> Scheduler | None:
        """The scheduler's options as they were last deployed, if that is known."""
        return None


def abilities(target: Target, nodes: Collection[int]) -> dict[int, Abilities]:
    known = {
        node: found
        for source in hooks.of(NovaHooks.abilities)
        for node, found in source(target, nodes).items()
    }
    return {node: known.get(node, Abilities()) for node in nodes}


def scheduler(target: Target) -> Scheduler | None:
    return next(filter(None, (source(target) for source in hooks.of(NovaHooks.scheduler))), None)
