"""Read-only checks of a TAPMS tenant's HSM groups, which the operator owns."""

from core.text import brief
from core.wants import Fields
from platforms.cray.client.hsm import Group, Hsm
from platforms.cray.groups import PARKED, fetch
from sync.models import Resource, Status
from sync.types import Observed, ResourceType, Session, Sort


class LabelGuard(ResourceType[Hsm]):
    """Checked before a Tenant is made and after it is deleted. TAPMS would take over a foreign group."""

    name = "hsm-label"
    sort = Sort.PROOF

    def read(self, session: Session[Hsm], resources: list[Resource]) -> dict[str, Observed]:
        groups, parked = fetch(session.client, resources), session.client.group(PARKED) or Group(PARKED)
        return {r.key: self.look(r.wanted or {}, groups.get(r.key), parked.members) for r in resources}

    def look(self, wanted: Fields, group: Group | None, parked: frozenset[str]) -> Observed:
        own = group if group and wanted["tenant"] in group.tags else None
        seen = Observed(facts={"holds": brief(own.members) if own else ""})
        if wanted.get("removed"):
            if not own:
                return Observed(facts={"gone": True})
            seen.waiting = (
                f"TAPMS left the HSM group {own.label}, as it does when a tenant never finished deploying. "
                f"Delete it: cray hsm groups delete {own.label}"
            )
        elif group and not own:
            seen.failure = (
                f"HSM has a group {group.label} that is not tagged {wanted['tenant']}, and TAPMS would "
                "delete it with the tenant. Ask for the pool under another label or, if the group is this "
                "tenant's, tag it."
            )
        elif clashing := parked.intersection(wanted["xnames"]):  # TAPMS would fail for good
            seen.waiting = f"Waiting for {brief(clashing)} to leave the HSM group {PARKED}."
        return seen


class GroupProof(ResourceType[Hsm]):
    """Checked after a Tenant. TAPMS reports Deployed even if HSM rejected a node, and never rechecks."""

    name = "tapms-group"
    sort = Sort.PROOF

    def read(self, session: Session[Hsm], resources: list[Resource]) -> dict[str, Observed]:
        groups = fetch(session.client, resources)
        return {r.key: self.look(r, groups.get(r.key, Group(r.key))) for r in resources}

    def look(self, resource: Resource, group: Group) -> Observed:
        wanted = set((resource.wanted or {})["xnames"])
        lacks, extra = sorted(wanted - group.members), sorted(group.members - wanted)
        seen = Observed(facts={"lacks": lacks, "extra": extra})
        if lacks or extra:
            faults = [
                f"{verb} {brief(xnames)}"
                for verb, xnames in (("lacks", lacks), ("also holds", extra))
                if xnames
            ]
            seen.drifted = resource.status in (Status.LIVE, Status.DRIFTED)
            seen.failure = (
                f"TAPMS calls the tenant deployed, but HSM's group {group.label} {' and '.join(faults)}. "
                "TAPMS won't mend that: an admin must, with cray hsm groups members."
            )
        return seen
