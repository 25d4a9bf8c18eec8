"""Decides which nodes a pool gets. The same records always give the same answer."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import F, QuerySet

from core import bulk, hostlist
from core.errors import Invalid
from core.text import brief, counted, stamp
from nodes import needs, offers
from nodes.availability import Availability, Candidate, candidates
from nodes.models import Claim, NodeName, Pool, Sighting
from nodes.platforms import platform
from nodes.specs import PoolSpec


@dataclass(frozen=True)
class Preferences:
    """Options that apply to one change only, and are not stored in the pool's spec."""

    include: Collection[str] = ()
    exclude: Collection[str] = ()
    strict: bool = False  # needs or placement changed, so recheck the pool's current nodes too


def choose(pool: Pool, *, privileged: bool, preferences: Preferences | None = None) -> list[Sighting]:
    """The nodes that the pool should have. `privileged` (site pools, adoption) may name unoffered nodes."""
    chosen = Allocator(pool, privileged, preferences or Preferences()).choose()
    loaded = bulk.among(Sighting.objects.select_related("node"), "pk", [node.pk for node in chosen])
    return sorted(loaded, key=lambda sighting: hostlist.natural_key(sighting.name))


class Allocator:
    def __init__(self, pool: Pool, privileged: bool, preferences: Preferences) -> None:
        self.pool, self.target, self.privileged, self.preferences = pool, pool.target, privileged, preferences
        self.spec, self.platform = PoolSpec.of(pool), platform(pool.target.type)
        self.availability = Availability.for_pool(pool)
        self.own = set(pool.claims.filter(state__in=Claim.WANTED).values_list("node", flat=True))

    def choose(self) -> list[Candidate]:
        if self.availability.span.ends <= self.availability.now:  # the lease is over: add no nodes
            return candidates(bulk.among(self.target.sightings.all(), "node", self.own))
        if (followed := self.platform.follows(self.pool)) is not None:
            return candidates(self.availability.unbooked(followed))
        if self.spec.has("nodes"):
            return self._named("nodes", hostlist.expand(self.spec.nodes))
        included = self._named("include", self.preferences.include)
        chosen: list[Candidate] = []
        for position, (field, count, sightings) in enumerate(self.platform.demands(self.pool)):
            # Needs and placement apply only to the first demand, not to extras such as login nodes.
            asked = PoolSpec.of({}) if position else self.spec
            chosen += self._counted(field, count, _without(sightings, chosen), asked, included)
        if left_out := {node.name for node in included} - {node.name for node in chosen}:
            raise Invalid({"include": [f"The count is too small to include {brief(left_out)}."]})
        return chosen

    def _named(self, field: str, names: Collection[str]) -> list[Candidate]:
        if not names:
            return []
        found = self._look_up(names)
        availability = self.availability.of(found)
        new = [node for node in found if node.node_id not in self.own]
        unoffered = set(names) - {node.name for node in found if node.offered or node.node_id in self.own}
        if self.privileged:
            unoffered -= {node.name for node in found}
        faults = {
            f"{self.target.name} does not offer": unoffered,
            "Missing or out of service:": {
                node.name
                for node in new
                if node.maintenance or (node.missing_since and node.node_id not in availability.elsewhere)
            },
        }
        if field == "nodes" or len(self.platform.demands(self.pool)) == 1:
            for condition in needs.conditions(self.spec.needs):
                faults[f"The pool needs nodes {condition.text}, unlike"] = {
                    node.name for node in new if not condition.holds(node)
                }
        for fault, culprits in faults.items():
            if culprits:
                raise Invalid({field: [f"{fault} {brief(culprits)}."]})
        if taken := [node.name for node in new if availability.clash(node)]:
            raise Invalid(
                {field: [f"Already in another pool: {brief(taken)}. {self._when(found, len(found))}"]}
            )
        _refuse_clashes(availability, found)
        return found

    def _look_up(self, names: Collection[str]) -> list[Candidate]:
        """Find nodes by name, adding sightings for those that an admin has named but that haven't joined."""
        named = bulk.among(self.target.sightings.all(), "name", names)
        found = candidates(named)
        if unknown := set(names).difference(node.name for node in found):
            linked = NodeName.objects.filter(target_name=self.target.name).exclude(
                node__sightings__target=self.target
            )
            absent = {"target": self.target, "healthy": False, "missing_since": self.availability.now}
            expected = [
                Sighting(node_id=one.node_id, name=one.name, **absent)
                for one in bulk.among(linked, "name", unknown)
            ]
            covered = offers.covers(self.target)
            for sighting in expected:
                sighting.offered = covered(sighting)
            Sighting.objects.bulk_create(expected, ignore_conflicts=True)
            return candidates(named)
        return found

    def _counted(
        self,
        field: str,
        count: int,
        sightings: QuerySet[Sighting],
        asked: PoolSpec,
        included: list[Candidate],
    ) -> list[Candidate]:
        kept = self._kept(count, sightings, asked, {node.node_id for node in included})
        if not (wanted := count - len(kept)):
            return kept
        others, placement = _without(sightings, kept), asked.placement
        free = self._allowed(self.availability.unbooked(others))
        availability = self.availability.of(free)
        for condition in self._conditions(availability, kept, asked):
            free = list(filter(condition.holds, free))
        free = availability.ranked(free, kept if placement == "spread" else None)
        if placement == "pack":
            free = _packed(free, wanted)
        if len(free) < wanted:
            raise Invalid({field: [self._shortage(self._allowed(others), kept, asked, len(free), count)]})
        return kept + free[:wanted]

    def _allowed(self, sightings: QuerySet[Sighting]) -> list[Candidate]:
        return [node for node in candidates(sightings) if node.name not in self.preferences.exclude]

    def _conditions(
        self, availability: Availability, kept: list[Candidate], asked: PoolSpec
    ) -> list[needs.Condition]:
        packing = [self._packing(kept)] if asked.placement == "pack" else []
        return availability.conditions(asked.needs) + packing

    def _kept(
        self, count: int, sightings: QuerySet[Sighting], asked: PoolSpec, included: set[int]
    ) -> list[Candidate]:
        """The pool's current and included nodes. On a shrink, broken and idle ones are dropped first."""
        kept = self._allowed(bulk.among(sightings, "node", self.own | included))
        availability = self.availability.of(kept)
        if self.preferences.strict:
            for condition in needs.conditions(asked.needs):
                kept = list(filter(condition.holds, kept))
            if asked.placement == "pack":
                kept = list(filter(self._packing(kept).holds, kept))
        if not self.pool.started:  # nothing runs on them yet, so clashing nodes can be swapped
            kept = [node for node in kept if not availability.clash(node)]
        if len(kept) > count:
            busy = self.platform.busy(self.pool)
            kept = availability.ranked(kept, [] if asked.placement == "spread" else None)
            kept.sort(
                key=lambda node: (
                    node.node_id not in included,
                    bool(availability.clash(node)),
                    not availability.in_service(node),
                    node.name not in busy,
                )
            )
        _refuse_clashes(availability, kept[:count])
        return kept[:count]

    def _packing(self, kept: list[Candidate]) -> needs.Condition:
        racks = Counter(sorted(node.rack for node in kept if node.rack))
        if rack := max(racks, key=racks.__getitem__, default=""):
            return needs.Condition(f"in the pool's rack {rack}", lambda node: node.rack == rack)
        return needs.Condition("in a known rack", lambda node: bool(node.rack))

    def _shortage(
        self, fit: list[Candidate], kept: list[Candidate], asked: PoolSpec, free: int, count: int
    ) -> str:
        """Explain a shortage: the first condition that too few nodes meet, or else other pools' bookings."""
        wanted, one_rack, met = count - len(kept), asked.placement == "pack", list[str]()
        for condition in self._conditions(self.availability, kept, asked):
            fit, met = list(filter(condition.holds, fit)), [*met, condition.text]
            if len(fit) < wanted:
                found = f"{counted(len(kept) + len(fit), 'node')} {', '.join(met)}"
                return f"{self.target.name} has only {found}, and {count:,} are needed."
        if one_rack and (most := max(Counter(node.rack for node in fit).values())) < wanted:
            return f"No rack has more than {counted(most, 'such node')}, and {wanted:,} are needed in one."
        where = " in any one rack" if one_rack else ""
        return (
            f"{self.target.name} has only {counted(free, 'such node')} free{where} for that time, "
            f"and {wanted:,} {'more ' if self.own else ''}are needed. {self._when(fit, wanted, one_rack)}"
        )

    def _when(self, nodes: list[Candidate], count: int, one_rack: bool = False) -> str:
        if starts := self.availability.earliest(nodes, count, one_rack=one_rack):
            return f"The earliest start at which it can be met is {stamp(starts)}."
        return "No later start would help, since pools with no end are in the way."


def _without(sightings: QuerySet[Sighting], nodes: list[Candidate]) -> QuerySet[Sighting]:
    return sightings.exclude(bulk.OneOf(F("pk"), [node.pk for node in nodes])) if nodes else sightings


def _refuse_clashes(availability: Availability, nodes: list[Candidate]) -> None:
    if clashes := {node.name: clash for node in nodes if (clash := availability.clash(node))}:
        until = stamp(min(clashes.values()).starts)
        text = f"Another pool has booked {brief(clashes)} from {until}. End by then, or do without them."
        raise Invalid({"ends": [text]})


def _packed(ranked: list[Candidate], count: int) -> list[Candidate]:
    """The nodes of the rack that is the first to have enough, or else of the one with the most."""
    racks = defaultdict(list)
    for node in ranked:
        racks[node.rack].append(node)
        if len(racks[node.rack]) == count:
            return racks[node.rack]
    return max(racks.values(), key=len, default=[])
