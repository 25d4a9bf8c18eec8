"""Pools on a Cray system: TAPMS tenants where the operator runs, and otherwise HSM groups of our own."""

from collections.abc import Iterator

from django.db.models import Q, QuerySet

from core import hostlist
from nodes.kinds import platform
from nodes.models import Pool, Sighting
from nodes.platforms import Members, Parked, Platform
from platforms.cray import discovery, review, tenants, xnames
from platforms.cray.groups import PARKED, HsmGroup, as_fields, xnames_in
from platforms.cray.layout import CrayPoolSpec, layout_of, plain_label
from platforms.cray.proofs import GroupProof
from platforms.cray.tenant_object import types_in
from sync.models import Resource, Target
from sync.types import Want


@platform
class Cray(Platform):
    name, pool_spec = "hsm", CrayPoolSpec
    running_states = ("Ready",)
    discover = staticmethod(discovery.discover)
    normalise = staticmethod(xnames.normalise)
    review = staticmethod(review.review)

    def demands(self, pool: Pool) -> list[tuple[str, int, QuerySet[Sighting]]]:
        nodes = pool.target.sightings
        logins = Q(labels__subrole__iexact=pool.target.spec["login_subrole"]) | ~Q(labels__has_key="subrole")
        return [
            ("count", pool.spec.get("count", 0), nodes.filter(role=discovery.COMPUTE)),
            (
                "login_count",
                pool.spec.get("login_count", 0),
                nodes.filter(logins, role=discovery.APPLICATION),
            ),
        ]

    def render(self, pool: Pool, members: Members) -> Iterator[Want]:
        if layout := layout_of(pool):
            yield from tenants.render(pool, layout, members)
        elif not pool.removed:
            group = Want(pool.target_id, HsmGroup.name, plain_label(pool.spec))
            group.fields = as_fields(member.name for member in members.held)
            group.nodes = [member.node_id for member in members.held]
            if pool.spec.get("adopt"):
                found = pool.target.fact("groups", {}).get(group.key, {})
                group.adopt, group.found = True, as_fields(hostlist.expand(found.get("nodes", "")))
            yield group

    def park(self, target: Target, nodes: list[Parked]) -> Iterator[Want]:
        """An exclusive group keeps others from taking them. It can't have what a pool still holds."""
        if free := [node for node in nodes if not node.in_pool]:
            fields = as_fields(node.name for node in free)
            yield Want(target.pk, HsmGroup.name, PARKED, fields, nodes=[node.node_id for node in free])

    def found(self, pool: Pool) -> set[str] | None:
        held = {member.name for member in Members(pool).held}
        for resource in Resource.objects.filter(contributions__record=pool):
            facts = resource.facts or {}
            if resource.type == GroupProof.name and (facts.get("lacks") or facts.get("extra")):
                return held.union(facts["extra"]).difference(facts["lacks"])
            if resource.drift and (differences := resource.drift["fields"]):
                fields = (resource.wanted or {}) | {name: found for name, (_, found) in differences.items()}
                return xnames_in(fields).union(types_in(fields))
        return None
