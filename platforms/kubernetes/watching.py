"""Notices at once when a Node registers, or loses a label or a taint."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from platforms.kubernetes.client import Client
from platforms.kubernetes.client.terms import NODES, Object
from platforms.kubernetes.discovery import close_if_parked, survey_soon
from platforms.kubernetes.objects import MARK, key_of, mark_of
from platforms.kubernetes.resources import Node
from platforms.kubernetes.syntax import CLOSED, POOL, Taint
from sync.drivers.errors import Cause, TargetError
from sync.models import Target

SECONDS = 5  # length of one watch; the worker checks its lock between watches
RELIST_SECONDS = 600  # after etcd is restored, a watch from a later version stays silent, with no error


@dataclass
class Position:
    """A client's position in the watch. It is kept between calls, so that no event is missed."""

    version: str = ""
    listed_at: float = 0
    traits: dict[str, frozenset[int]] = field(default_factory=dict)


_positions: WeakKeyDictionary[object, Position] = WeakKeyDictionary()


def changed_nodes(target: Target, client: Client) -> Iterator[tuple[str, str] | None]:
    position = _positions.setdefault(client, Position())
    for event, node in _events(client, position):
        name, traits = key_of(node), _traits(node)
        was = position.traits.get(name)
        if event == "DELETED":
            position.traits.pop(name, None)
            survey_soon(target)
            continue
        position.traits[name] = traits
        if was is None:
            close_if_parked(target, name)
        if was is None or not was <= traits:  # new, or something was changed or removed
            yield Node.name, name
        if was is None or not (was ^ traits) <= _ours(node):
            survey_soon(target)
    yield None


def _events(client: Client, position: Position) -> Iterator[tuple[str, Object]]:
    if not position.version or time.monotonic() > position.listed_at + RELIST_SECONDS:
        version = client.version(NODES)
        if position.traits:  # the watch fell behind: catch up
            yield from (("MODIFIED", node) for node in client.each(NODES))
        else:
            position.traits = {key_of(node): _traits(node) for node in client.each(NODES)}
        position.version, position.listed_at = version, time.monotonic()
    try:
        for event, node in client.watch(NODES, position.version, seconds=SECONDS):
            if event != "BOOKMARK":
                yield event, node
            position.version = node["metadata"]["resourceVersion"]
    except TargetError as error:
        if error.cause is not Cause.CONFLICT:
            raise
        position.version = ""


def _pairs(node: Object) -> list[tuple[object, ...]]:
    metadata, taints = node["metadata"], node.get("spec", {}).get("taints", ())
    mark = [(MARK, mark_of(node))] if mark_of(node) else []
    return [("uid", metadata["uid"]), *mark, *metadata.get("labels", {}).items(), *map(Taint.of, taints)]


def _traits(node: Object) -> frozenset[int]:
    return frozenset(map(hash, _pairs(node)))


def _ours(node: Object) -> set[int]:
    return {hash(pair) for pair in _pairs(node) if pair[0] in (POOL, CLOSED, MARK)}
