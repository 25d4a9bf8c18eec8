"""Engine hooks shared by all platforms: update the inventory, apply offers and advance claims."""

from core.changes import Change, Draft
from core.models import Site
from core.specs import Values
from nodes import allocation, claims, inventory, offers
from nodes.platforms import platform, platforms
from sync.follow_ups import follow_up
from sync.hooks import EngineHooks
from sync.models import Target
from sync.rendering import render


class Fleet(EngineHooks):
    def review(self, kind: str, changes: list[Change], draft: Draft) -> None:
        for change in changes if kind == "target" else ():
            if change.after:
                with change.blamed():
                    offers.review(change, draft)

    def survey(self, target: Target, client: object) -> Values:
        if target.type not in platforms():
            return {}
        seen, facts = platform(target.type).discover(target, client)
        if inventory.take_in(target, seen) or target.unrendered:
            _follow(target)
            follow_up()  # a node that is being moved may have come up
        return facts

    def follow_up(self) -> None:
        claims.advance()


def _follow(target: Target) -> None:
    for pool in target.pools.filter(removed=False):
        if platform(target.type).follows(pool) is not None:
            with Site.lock():
                pool.refresh_from_db()
                if not pool.removed:
                    claims.assign(pool, allocation.choose(pool, privileged=True))
                    render(claims.hand_over([pool.pk]) | {pool.pk})
