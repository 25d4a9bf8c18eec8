"""A Cray system as a platform. Its pools are TAPMS tenants or, where that does not run, HSM groups."""

import zlib
from collections.abc import Iterator

from django.db.models import Q, QuerySet

from core import hostlist
from core.changes import Change, Draft
from core.errors import Invalid
from core.specs import Values
from core.wants import Want
from nodes.inventory import identifier
from nodes.models import Pool, Sighting
from nodes.platforms import Members, Parked, Platform, Resize
from platforms.cray import discovery, tenants, xnames
from platforms.cray.adoptable import adoptable
from platforms.cray.client.hsm import Hsm
from platforms.cray.groups import PARKED, HsmGroup, as_fields, xnames_in
from platforms.cray.layout import layout_of, plain_label
from platforms.cray.proofs import GroupProof
from platforms.cray.review import review_pool
from platforms.cray.slurm import review as slurm_review
from platforms.cray.slurm import wants as slurm_wants
from platforms.cray.slurm.cluster_object import find_clusters
from platforms.cray.specs import CrayPoolSpec, HsmSpec
from platforms.cray.survey import find_tenants
from platforms.cray.tenant_object import types_in
from sync.models import Resource, Target

IDENTITY_NODES = 5


class Cray(Platform[Hsm]):
    name, spec, pool_spec = "hsm", HsmSpec, CrayPoolSpec
    running_states = ("Ready",)
    discover = staticmethod(discovery.discover)
    normalise = staticmethod(xnames.normalise)
    adoptable = staticmethod(adoptable)

    def connect(self, target: Target) -> Hsm:
        return Hsm(HsmSpec.of(target).url, target.credential(), target.credential("ca_bundle"))

    def check(self, target: Target, client: Hsm) -> None:
        client.check()

    def identity(self, client: Hsm) -> str:
        """HSM has no id of its own, so identify it by the serials of a few nodes from across the system."""
        marks = _fingerprints(client.serials())
        return " ".join(marks[:: len(marks) // IDENTITY_NODES + 1])

    def recognises(self, client: Hsm, known: str) -> bool:
        """One matching node is enough, because blades get replaced."""
        xnames = [mark.partition("=")[0] for mark in known.split()]
        return not set(known.split()).isdisjoint(_fingerprints(client.serials(xnames)))

    def review(self, change: Change[Target], draft: Draft) -> None:
        target, spec = change.record, HsmSpec.of(change.record)
        if target.pools.exists() and (moved := list(filter(change.alters, ("tapms", "tapms_prefix")))):
            raise Invalid({name: ["This can't change while the target has pools."] for name in moved})
        others = Target.objects.filter(type=self.name, removed=False).exclude(pk=target.pk)
        if spec.tapms and (rival := others.filter(uses__name=spec.tapms).first()):
            raise Invalid({"tapms": [f"That cluster manages the system {rival.name}."]})
        if spec.credentials and spec.url.lower().startswith("http:"):
            draft.warn(change, f"{change.key} is reached without TLS, so its token travels in the clear.")
        slurm_review.review_system(change, draft)

    def survey(self, target: Target, client: Hsm) -> Iterator[Values]:
        yield find_tenants(target)
        yield find_clusters(target)

    def review_pool(self, change: Change[Pool], resize: Resize, draft: Draft) -> None:
        review_pool(change, resize, draft)
        slurm_review.review_pool(change, resize, draft)

    def demands(self, pool: Pool) -> list[tuple[str, int, QuerySet[Sighting]]]:
        spec, nodes, subrole = (
            CrayPoolSpec.of(pool),
            pool.target.sightings,
            HsmSpec.of(pool.target).login_subrole,
        )
        logins = Q(labels__subrole__iexact=subrole) | ~Q(labels__has_key="subrole")
        return [
            ("count", spec.count or 0, nodes.filter(role=discovery.COMPUTE)),
            ("login_count", spec.login_count or 0, nodes.filter(logins, role=discovery.APPLICATION)),
        ]

    def render_pool(self, pool: Pool, members: Members) -> Iterator[Want]:
        if layout := layout_of(pool):
            yield from tenants.render(pool, layout, members, slurm_wants.drain_step)
            yield from slurm_wants.after_resize(pool)
        elif not pool.removed:
            group = Want(pool.target_id, HsmGroup.name, plain_label(pool.spec))
            group.fields = as_fields(member.name for member in members.held)
            group.nodes = [member.node_id for member in members.held]
            if CrayPoolSpec.of(pool).adopt:
                found = pool.target.fact("groups", {}).get(group.key, {})
                group.adopt, group.found = True, as_fields(hostlist.expand(found.get("nodes", "")))
            yield group

    def park(self, target: Target, nodes: list[Parked]) -> Iterator[Want]:
        """Park nodes in an exclusive group, so no other can take them. Nodes still in a pool can't join."""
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


def _fingerprints(serials: dict[str, str]) -> list[str]:
    known = sorted((xname, serial) for xname, serial in serials.items() if identifier(serial))
    return [f"{xname}={zlib.crc32(serial.encode()):x}" for xname, serial in known]
