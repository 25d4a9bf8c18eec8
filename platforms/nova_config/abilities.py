"""Tells OpenStack pools what Nova's settings let each host and the scheduler do."""

from collections.abc import Collection
from contextlib import suppress

from core.wants import ref
from platforms.nova_config import delivery, rules
from platforms.nova_config.chart import Options
from platforms.nova_config.models import Deployment
from platforms.nova_config.state import Offers, State
from platforms.openstack import nova_config
from sync.models import Target


class CloudSettings(nova_config.NovaHooks):
    def abilities(self, cloud: Target, node_ids: Collection[int]) -> dict[int, nova_config.Abilities]:
        if (deployment := _deployment(cloud)) is None:
            return {}
        state = State(deployment, only=node_ids)
        release, hosts = state.approved, state.labelled(deployment.labels)
        served, found = Offers(release, hosts).served(), {}
        deployed = [ref(deployment.home.pk, "nova-release", deployment.name)]
        for host in hosts:
            if entry := release.entry(host.labels):
                shared, dedicated = (
                    _size(release.options(entry), name) for name in ("cpu_shared_set", "cpu_dedicated_set")
                )
                found[host.id] = nova_config.Abilities(
                    served.get(host.name, {}), shared, dedicated or 0, after=deployed
                )
        return found

    def scheduler(self, cloud: Target) -> nova_config.Scheduler | None:
        deployment = _deployment(cloud)
        deployed = delivery.facts(deployment, "nova-release").get("scheduler") if deployment else None
        return nova_config.Scheduler(**deployed) if deployed else None


def _deployment(cloud: Target) -> Deployment | None:
    return Deployment.objects.filter(uses=cloud, removed=False).first()


def _size(options: Options, name: str) -> int | None:
    with suppress(ValueError):
        return len(rules.cpu_set(rules.value(options, "compute", name)))
    return None
