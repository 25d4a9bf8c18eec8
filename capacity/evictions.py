from collections.abc import Collection, Iterator

from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import HostList, Name
from core.kinds import Kind, Owner
from core.specs import Spec, Values
from core.text import brief, counted
from nodes.models import Pool
from nodes.platforms import Members
from nodes.pools import normalised_names
from tenants.records import Reference


class EvictionSpec(Spec):
    tenant = Reference("tenant", required=False, help_text="Whose pool it is.")
    name = Name(label="Pool", help_text="A pool that is giving nodes back.")
    nodes = HostList(required=False, allow_blank=True, help_text="By default, all that it is giving back.")


class EvictionKind(Kind[Pool]):
    """End the work that keeps a pool from giving its nodes back. Only an admin can approve it."""

    name, plural = "eviction", "evictions"
    spec = EvictionSpec
    owner = Owner.EITHER
    order = 45  # after pools, so that one request can shrink a pool and evict

    def current(self, keys: Collection[str]) -> dict[str, Values]:
        return {}

    def export(self) -> Iterator[Values]:
        return iter(())

    def put(self, changes: list[Change[Pool]], draft: Draft) -> None:
        for change in changes:
            with change.blamed():
                self._evict(change, draft)

    def _evict(self, change: Change[Pool], draft: Draft) -> None:
        if (pool := Pool.objects.filter(key=change.key).first()) is None:
            raise Invalid({"name": [f"There is no pool {change.key}."]})
        releasing = {member.name: member.claim_id for member in Members(pool).releasing}
        names = sorted(
            normalised_names(pool.target.type, "nodes", EvictionSpec.of(change.after).nodes) or releasing
        )
        if not names:
            raise Invalid({"name": [f"{pool.key} is giving no nodes back."]})
        if staying := set(names) - releasing.keys():
            raise Invalid({"nodes": [f"{pool.key} is not giving back {brief(staying)}."]})
        pool.claims.filter(pk__in=[releasing[name] for name in names]).update(drain=True, evict=True)
        change.record = pool
        draft.require_admin(change, "Only an admin may approve evicting work.")
        draft.decide([change.key, names])
        draft.danger(change, f"Ends the work of {pool.key} on {counted(len(names), 'node')}: {brief(names)}.")
        draft.touch([pool.pk, *pool.used_by.values_list("pk", flat=True)])
