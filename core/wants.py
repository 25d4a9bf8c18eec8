"""What a record wants on a target."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

Fields = dict[str, Any]


def ref(target_id: int, type: str, key: str) -> str:
    return f"{target_id}/{type}/{key}"


@dataclass
class Want:
    """Fields that a record wants on one remote object. A value of None wants the field absent."""

    target_id: int
    type: str
    key: str
    fields: Fields = field(default_factory=dict)
    after: Collection[str] = ()  # refs that must be live first, and are removed only afterwards
    nodes: Collection[int] = ()  # nodes that it assigns to the record, for holds and claims
    adopt: bool = False
    found: Fields | None = None  # its fields at the last survey, for planning before it is observed

    @property
    def ref(self) -> str:
        return ref(self.target_id, self.type, self.key)

    @property
    def remote_id(self) -> dict[str, str]:
        """A field value that stands for this object's id on its target. List `ref` in `after` too."""
        return {"$id": self.ref}
