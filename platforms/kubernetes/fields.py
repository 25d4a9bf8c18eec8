"""Single fields of a Kubernetes object, by name.

spec.nodePlacement.nodeSelector       everything under a path
metadata.labels[example.org/rack]     one key of a map
spec.taints[example.org/x:NoSchedule] one taint's value; likewise one whole toleration
"""

from functools import lru_cache
from typing import Any

from platforms.kubernetes.client.terms import Object
from platforms.kubernetes.syntax import Taint

KEYED_LISTS = ("taints", "tolerations")


@lru_cache(maxsize=4096)
def _steps(name: str) -> tuple[str, ...]:
    path, bracket, key = name.partition("[")
    return (*path.split("."), key.removesuffix("]")) if bracket else tuple(path.split("."))


def _key(entry: Object) -> str:
    return f"{entry.get('key', '')}:{entry.get('effect', '')}"


def get(document: Object, name: str) -> Any:
    value: Any = document
    for step in _steps(name):
        if isinstance(value, list):
            entry = next((entry for entry in value if _key(entry) == step), None)
            return entry.get("value", "") if entry and _steps(name)[-2] == "taints" else entry
        value = value.get(step) if isinstance(value, dict) else None
    return value


def put(document: Object, name: str, value: object) -> None:
    """None removes the field, and the parents that this leaves empty."""
    _put(document, _steps(name), value)


def _put(parent: Object, steps: tuple[str, ...], value: Any) -> None:
    step, rest = steps[0], steps[1:]
    if step in KEYED_LISTS and rest:
        if step == "taints" and value is not None:
            key, _, effect = rest[0].rpartition(":")
            value = Taint(key, value, effect).entry()
        others = [entry for entry in parent.get(step) or () if _key(entry) != rest[0]]
        value = (others if value is None else [*others, value]) or None
    elif rest:
        child = parent.get(step) or {}
        _put(child, rest, value)
        value = child if child or step == "spec" else None
    if value is None:
        parent.pop(step, None)
    else:
        parent[step] = value


def merge_patch(old: Object, new: Object) -> Object:
    """The JSON merge patch from `old` to `new`. Removed keys are set to None."""
    patch: Object = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = merge_patch(old[key], value) if nested else value
    return patch


def contains(found: object, wanted: object) -> bool:
    """Like ==, but ignores extra keys in `found`, such as the server's defaults."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        return all(contains(found.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(found, list):
        return len(wanted) == len(found) and all(map(contains, found, wanted))
    return bool(found == wanted)
