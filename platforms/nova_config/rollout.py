"""Which compute pods a change of values or labels disturbs."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from platforms.nova_config.chart import Entry, Labels, Release
from platforms.nova_config.helm import mapping


class Effect(StrEnum):
    RESTARTED = "restarted"  # by a rolling update of its DaemonSet
    RECREATED = "recreated"  # its DaemonSet is renamed, or it moves to another: there is no rolling update
    STARTED = "started"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Rollout:
    pods: dict[Effect, list[str]]  # node names
    control_plane: bool  # the APIs, scheduler and conductor restart too


def has_stable_secret(release: Release) -> bool:
    """Without this key the chart makes up a new one at each render, which changes every nova.conf."""
    return bool(mapping(release.values, "endpoints", "oslo_cache", "auth").get("memcache_secret_key"))


def rollout(
    before: Release, after: Release, nodes: Mapping[str, tuple[Labels, Labels]], *, stable_secret: bool
) -> Rollout:
    """`nodes` gives each node's labels before and after."""

    @cache
    def effect(old: Entry | None, new: Entry | None) -> Effect | None:
        if old is None or new is None:
            return Effect.STARTED if new else Effect.STOPPED if old else None
        if (old.daemonset, before.affinity(old)) != (new.daemonset, after.affinity(new)):
            return Effect.RECREATED
        return None if stable_secret and _mounted(before, old) == _mounted(after, new) else Effect.RESTARTED

    pods: dict[Effect, list[str]] = {}
    for name, (old_labels, new_labels) in nodes.items():
        if found := effect(before.entry(old_labels), after.entry(new_labels)):
            pods.setdefault(found, []).append(name)
    base_changed = _mounted(before, before.default) != _mounted(after, after.default)
    return Rollout(pods, control_plane=base_changed or not stable_secret)


def _mounted(release: Release, entry: Entry) -> object:
    return release.conf(entry) | {"nova": release.options(entry)}
