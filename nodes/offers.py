"""Which of a target's nodes tenants may draw on: none, `all`, a list, or a selector."""

from collections.abc import Callable
from typing import Any

from core import bulk, hostlist
from core.changes import Change, Draft
from core.errors import Invalid
from core.specs import HostList
from core.text import brief, counted
from nodes.models import Sighting
from nodes.platforms import platform, platforms
from sync.models import Target


class Offer(HostList):
    def to_internal_value(self, data: Any) -> str:
        if isinstance(data, dict):
            data = ",".join(f"{name}={value}" for name, value in data.items())
        if isinstance(data, str) and "=" in data:
            return ",".join(f"{name}={value}" for name, value in selector(data).items())
        return super().to_internal_value(data)


def selector(text: str) -> dict[str, str]:
    terms = [term.partition("=") for term in text.split(",")]
    if not all(
        name.strip() and sign and "=" not in value and not name.endswith("!") for name, sign, value in terms
    ):
        raise Invalid("A selector is name=value, or several of those with commas between.")
    return {name.strip(): value.strip() for name, _, value in terms}


def covers(target: Target) -> Callable[[Sighting], bool]:
    offer = target.spec.get("offer", "")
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


def review(change: Change, draft: Draft) -> None:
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
