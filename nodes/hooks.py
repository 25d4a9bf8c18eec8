"""Where inventory and pools call other apps. Subclass, override what you need, and add it to `hooks`."""

from collections.abc import Collection

from django.db.models import QuerySet

from core.changes import Change, Draft
from core.specs import Values
from nodes.models import Claim, Node, Pool
from nodes.platforms import Resize


class NodeHooks:
    def hardware(self, node_ids: Collection[int]) -> dict[int, Values]:
        """By node id, hardware values that override discovery's. An admin's spec overrides both."""
        return {}

    def merge(self, twin: Node, node: Node) -> None:
        """`twin` has turned out to be the same machine as `node`, and is about to be deleted."""

    def review_resize(self, change: Change[Pool], resize: Resize, draft: Draft) -> None:
        """Check and describe a change to a pool, before its platform does."""

    def hold_back(self, due: QuerySet[Claim]) -> tuple[set[int], set[int]]:
        """Given the due claims, return the ids of those that must wait, and the ids of records to render."""
        return set(), set()

    def advance(self) -> set[int]:
        """Advance the claims that `hold_back` delays by one stage. Returns the ids of records to render."""
        return set()
