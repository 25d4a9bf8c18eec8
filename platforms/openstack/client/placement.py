"""The GPUs that a cloud reports to Placement. By default it reports none."""

from collections import Counter
from functools import cached_property

from platforms.openstack.client.api import Service


class Placement(Service):
    type = "placement"
    microversion = "1.14"  # providers have parents

    @cached_property
    def _is_gpu(self) -> dict[str, bool]:
        """A cache by provider: inventories have no bulk call, and a device's class never changes."""
        return {}

    def gpus(self) -> Counter[str]:
        """Count devices of a class such as PGPU, VGPU or CUSTOM_GPU_H100, by hypervisor name."""
        providers = self.listing("/resource_providers", "resource_providers")
        names = {provider["uuid"]: provider["name"] for provider in providers}
        hosts = {p["uuid"]: names[p["root_provider_uuid"]] for p in providers if p["parent_provider_uuid"]}
        for device in hosts.keys() - self._is_gpu.keys():
            if classes := self.call("GET", f"/resource_providers/{device}/inventories", "inventories"):
                self._is_gpu[device] = any("GPU" in name for name in classes)
        return Counter(host for device, host in hosts.items() if self._is_gpu.get(device))
