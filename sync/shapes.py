"""The shapes of what the engine keeps as JSON, and of what it reports. They need no Django."""

from typing import NotRequired, TypedDict

from core.wants import Fields


class Share(TypedDict):
    """What one record wants of one resource."""

    fields: Fields
    after: NotRequired[list[str]]
    nodes: NotRequired[list[int]]
    adopt: NotRequired[bool]


class Drift(TypedDict):
    """The last change by someone else that was found on a resource."""

    at: str
    fields: Fields  # for each, our value and the one found; empty when the object had vanished
    repaired: bool
    times: int  # in a row
    generation: int


class Reason(TypedDict):
    """Why some resources of one type are not live."""

    status: str
    message: str
    type: str
    target: str
    count: int
    keys: str
