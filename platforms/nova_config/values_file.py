"""Our keys in the site's values file.

A key is a dotted path, or `filter:NAME` for one scheduler filter that we add to the site's list.
"""

from typing import Any

from core.fields import Given
from core.wants import Fields
from core.yamlio import YAMLError
from platforms.git.resources import YamlFile, with_fields
from platforms.git.yaml_keys import lookup
from platforms.nova_config import helm, options, rules, traps
from platforms.nova_config.chart import OVERRIDES, Entry, Release, lines_of, options_of
from platforms.nova_config.helm import Values, mapping
from platforms.nova_config.rollout import has_stable_secret
from sync.models import Resource
from sync.types import Edit

FILTER = "filter:"
OVERRIDES_KEY = ".".join(OVERRIDES)
FILTERS_KEY = "conf.nova.filter_scheduler.enabled_filters"


def with_keys(values: Values, keys: Fields) -> Values:
    return with_fields(values, _dotted(values, keys))


def value_at(values: Values | None, name: str) -> Any:
    return lookup(values, name.split("."), None)


def outline(values: Values) -> Values:
    """What plans need to know of a file, with none of its secrets."""
    release = Release(values)
    base = (
        one for one in options.each(release.options(release.default)) if options.bears_on_placement(*one[:2])
    )
    key, value = release.compute_label
    known: Values = {
        "conf": _public(base),
        "labels": {"agent": {"compute": {"node_selector_key": key, "node_selector_value": value}}},
        "endpoints": {"oslo_cache": {"auth": {"memcache_secret_key": has_stable_secret(release)}}},
    }
    entries = {
        "labels": [
            {
                "label": {"key": entry.key, "values": list(entry.values)},
                "conf": _public(stated(release, entry)),
            }
            for entry in release.labels
        ],
        "hosts": [
            {"name": entry.values[0], "conf": _public(stated(release, entry))} for entry in release.hosts
        ],
    }
    return with_fields(
        known, {OVERRIDES_KEY: {kind: items for kind, items in entries.items() if items} or None}
    )


def stated(release: Release, entry: Entry) -> list[tuple[str, str, list[str]]]:
    """The options that an override sets or drops. Dropped ones have no lines."""
    merged, own = release.options(entry), mapping(entry.conf, "nova")
    names = [(section, name) for section in own for name in mapping(own, section)]
    base = options.each(release.options(release.default))
    names += [(section, name) for section, name, _ in base if not rules.lines(merged, section, name)]
    return [(section, name, rules.lines(merged, section, name)) for section, name in dict.fromkeys(names)]


def equivalent(name: str, one: object, other: object) -> bool:
    """Whether two values of a key give every node the same options, however they are written."""
    return bool(_meaning(name, one) == _meaning(name, other))


class NovaValues(YamlFile):
    name = "nova-values"

    def same(self, name: str, wanted: Given, found: Given) -> bool:
        return equivalent(name, wanted, found)

    def facts(self, text: str) -> Values:
        values = helm.load(text)
        return {"outline": outline(values), "only_conf": values.keys() <= {"conf"}}

    def found(self, text: str, names: set[str]) -> Fields:
        release = Release(helm.load(text))
        for entry in (*release.hosts, *release.labels) if OVERRIDES_KEY in names else ():
            secret = any(options.is_secret(name, lines) for _, name, lines in stated(release, entry))
            if secret or entry.conf.keys() - {"nova"}:
                raise YAMLError(
                    f"The entry for {entry} has a secret, or keys outside conf.nova. Move them out."
                )
        filters = rules.enabled_filters(release.options(release.default))
        listed = {f"{FILTER}{name}": True for name in filters}
        return super().found(text, names) | {
            name: listed.get(name) for name in names if name.startswith(FILTER)
        }

    def rewritten(self, edit: Edit, text: str) -> str:
        """Repeat the plan's checks, since it may have seen an older version of this file, or none."""
        resource, before = edit.resource, helm.load(text)
        for name, value in self.found(text, set(edit.changes)).items():
            theirs = (resource.before or {}).get(name) is not None and name not in (resource.written or {})
            if theirs and value is not None and resource.wanted is not None and not resource.adopt:
                raise ValueError(f"It sets {name} already. Adopt that with `tenantry import nova-values`.")
        text = self.edited(text, _dotted(before, edit.changes))
        errors = [traps.errors(Release(values), []) for values in (before, helm.load(text))]
        for error in (error for error in errors[1] if error not in errors[0]):
            raise ValueError(f"With its other options, ours would break Nova: {error.where}: {error.message}")
        return text

    def manifest(self, resource: Resource) -> Values:
        return with_keys({}, resource.wanted or {})


def _dotted(values: Values, keys: Fields) -> Fields:
    """The keys, with single filters folded into the list that `values` has."""
    dotted = {name: value for name, value in keys.items() if not name.startswith(FILTER)}
    wanted = {name.removeprefix(FILTER): value for name, value in keys.items() if name.startswith(FILTER)}
    listed = rules.enabled_filters(options_of(mapping(with_fields(values, dotted), "conf", "nova")))
    filters = [name for name in dict.fromkeys([*listed, *wanted]) if wanted.get(name, True)]
    if filters != listed:
        dotted[FILTERS_KEY] = None if filters == list(rules.DEFAULT_FILTERS) else ",".join(filters)
    return dotted


def _public(settings: Any) -> Values:
    public = (setting for setting in settings if not options.is_secret(*setting[1:]))
    return {"nova": options.chart_values(options.gathered(public))}


def _meaning(name: str, value: object) -> Any:
    if value is None:
        return None
    if name != OVERRIDES_KEY:
        return options.meaning(lines_of(value))
    release = Release(with_fields({}, {name: value}))
    return [
        (
            str(entry),
            {(section, name): options.meaning(lines) for section, name, lines in stated(release, entry)},
        )
        for entry in (*release.hosts, *release.labels)
    ]
