"""How far a cloud keeps a pool to its tenant. An aggregate's metadata does nothing by itself."""

from dataclasses import dataclass

from platforms.openstack import nova_config
from platforms.openstack.target import ISOLATION_FILTER, OpenStackSpec
from sync.models import Target

MEANINGS = {
    (True, True): "both ways: others' servers stay off its hosts, and the tenant's on its pools",
    (True, False): "one way: others' servers stay off its hosts, but the tenant's may go elsewhere",
    (False, True): "one way: the tenant's servers stay on its pools, but others' may join them",
}
NOT_ISOLATED = "does not isolate the pool: any project's servers may land on its hosts"


@dataclass(frozen=True)
class Isolation:
    others_stay_out: bool | None
    tenant_stays_in: bool | None
    sentence: str

    @property
    def complete(self) -> bool:
        return bool(self.others_stay_out and self.tenant_stays_in)


def of(target: Target) -> Isolation:
    if scheduler := nova_config.scheduler(target):
        ways = (ISOLATION_FILTER in scheduler.filters, scheduler.limits_tenants)
        return Isolation(*ways, f"By its deployed settings, {target.name} {_meaning(ways)}.")
    if declared := OpenStackSpec.of(target).isolation:
        ways = (declared in ("both", "filter"), declared in ("both", "placement"))
        return Isolation(*ways, f"{target.name} {_meaning(ways)}. An admin says so; Tenantry can't check.")
    unknown = f"It is unknown whether {target.name} isolates the pool. Nova does so only when set up to."
    return Isolation(None, None, unknown)


def _meaning(ways: tuple[bool, bool]) -> str:
    return f"isolates the pool {MEANINGS[ways]}" if any(ways) else NOT_ISOLATED
