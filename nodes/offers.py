"""Which of a target's nodes tenants may draw on: none, `all`, a list, or a selector."""

from collections.abc import Callable

from core import bulk, hostlist
from core.changes import Change, Draft
from core.errors import Invalid
from core.text import brief, counted
from nodes.models import Sighting
from nodes.platforms import platform, platforms
from nodes.specs import PlatformSpec, selector
from sync.models import Target


def covers(target: Target) -> Callable[[Sighting], bool]:
    offer = PlatformSpec.of(target).offer
    if offer == "all":
        return lambda sighting: not sighting.reserved
    if "=" in offer:
        terms = selector(offer).items()

        def matches(sighting: Sighting) -> bool:
            known = {"role": sighting.role, "rack": sighting.hardware.get("rack")} | sighting.labels
            return not sighting.reserved and terms <= known.items()

        return matches
    names = set(map(platform(target.type).normalise, hostlist.expand(offer)))
    return lambda sighting: not sighting.reserved and sighting.name in names


def review(change: Change[Target], draft: Draft) -> None:
    """Apply a changed offer to the nodes that are known already."""
    target = change.record
    if target.type not in platforms() or not change.alters("offer"):
        return
    try:
        covered = covers(target)
    except ValueError as error:
        raise Invalid({"offer": [str(error)]}) from error
    moved = [sighting for sighting in target.sightings.all() if covered(sighting) != sighting.offered]
    for sighting in moved:
        sighting.offered = not sighting.offered
    bulk.update(moved, ["offered"])
    for offered, verb in ((True, "Offers"), (False, "No longer offers")):
        if names := [sighting.name for sighting in moved if sighting.offered == offered]:
            draft.say(change, f"{verb} {counted(len(names), 'node')}: {brief(names)}.")
