"""Our keys in a YAML file on a `git` target."""

import textwrap
from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson

from core.specs import Values, digest_of
from core.wants import Fields
from core.yamlio import YAMLError
from platforms.git import yaml_keys
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource
from sync.types import Edit, Observed, ResourceType, Session, Sort

if TYPE_CHECKING:
    from platforms.git.client.branch import GitBranch, Snapshot


class YamlFile(ResourceType["GitBranch"]):
    """The key is the file's path, and each field a dotted key in it: `conf.nova.pci.alias`.

    The file is made when it is absent, and removed with our last key if nothing else is in it.
    `facts["commit"]` is the first commit at which we saw our keys with their current values.
    """

    name = "yaml-file"
    sort = Sort.UNMARKED

    def read(self, session: Session["GitBranch"], resources: list[Resource]) -> dict[str, Observed]:
        snapshot = session.client.fetch()
        return {resource.key: self._observe(snapshot, resource) for resource in resources}

    def write_all(
        self, session: Session["GitBranch"], edits: list[Edit]
    ) -> list[Observed | Exception | None]:
        """Make one commit per request. An edit that can't be made doesn't fail the others."""
        results: dict[str, Observed | Exception | None] = {}

        def rewrite(edit: Edit, content: bytes | None) -> bytes | None:
            results.pop(edit.key, None)
            try:
                return self.rewritten(edit, (content or b"").decode()).encode() or None
            except ValueError as error:
                results[edit.key] = TargetError(Cause.CONFLICT, f"{edit.key} was left as it is. {error}")
                return content

        by_request = defaultdict(list)
        for edit in edits:
            by_request[edit.resource.request_id].append(edit)
        for request_id, group in by_request.items():
            try:
                rewrites = {edit.key: partial(rewrite, edit) for edit in group}
                snapshot = session.client.commit(rewrites, _message(request_id, group))
                results = {edit.key: self._observe(snapshot, edit.resource) for edit in group} | results
            except TargetError as error:
                results |= {edit.key: error for edit in group}
                if error.target_wide:
                    return [results.get(edit.key, error) for edit in edits]
        return [results[edit.key] for edit in edits]

    def manifest(self, resource: Resource) -> Values:
        return with_fields({}, resource.wanted or {})

    def rewritten(self, edit: Edit, text: str) -> str:
        """Raises ValueError to leave the file alone."""
        return self.edited(text, edit.changes)

    def edited(self, text: str, fields: Fields) -> str:
        return yaml_keys.edit(text, _changes(fields))

    def found(self, text: str, names: set[str]) -> Fields:
        data = yaml_keys.read(text)
        values = {name: yaml_keys.lookup(data, name.split("."), None) for name in sorted(names)}
        return orjson.loads(orjson.dumps(values, default=str, option=orjson.OPT_NON_STR_KEYS))

    def facts(self, text: str) -> Values:
        return {}

    def _observe(self, snapshot: "Snapshot", resource: Resource) -> Observed:
        wanted = resource.wanted or {}
        try:
            text = (snapshot.read(resource.key) or b"").decode()
            fields, facts = self.found(text, {*wanted, *(resource.before or {})}), self.facts(text)
        except (YAMLError, UnicodeError, TargetError) as error:
            return Observed(unreadable=f"Mend {resource.key}, which can't be read. {error}")
        ours, known = digest_of({name: fields[name] for name in wanted}), resource.facts or {}
        commit = known["commit"] if known.get("digest") == ours else snapshot.commit
        return Observed(fields, facts={"commit": commit, "digest": ours, **facts})


def with_fields(data: Values, fields: Fields) -> Values:
    """A copy of a file's data with these dotted keys set. None removes one."""
    for keys, value in _changes(fields).items():
        data = yaml_keys.changed(data, keys, value)
    return data


def _changes(fields: Fields) -> dict[yaml_keys.Keys, Any]:
    return {
        tuple(name.split(".")): yaml_keys.ABSENT if value is None else value for name, value in fields.items()
    }


def _message(request_id: int | None, edits: list[Edit]) -> str:
    subjects = textwrap.shorten(", ".join(sorted({edit.resource.subject for edit in edits})), 100)
    return f"Tenantry request {request_id}: {subjects}" if request_id else f"Tenantry: {subjects}"
