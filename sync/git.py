"""The `git` target, which is one branch of a repository, and our keys in a YAML file on it."""

import hashlib
import textwrap
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson
from rest_framework import serializers

from core.errors import Invalid
from core.specs import Spec, Values
from core.yamlio import YAMLError
from sync.drivers import git_yaml
from sync.drivers.errors import Cause, TargetError
from sync.drivers.git_names import parse_remote, valid_branch, valid_path
from sync.kinds import CredentialsFile
from sync.models import Resource, Target
from sync.types import (
    Edit,
    Fields,
    Observed,
    ResourceType,
    Session,
    TargetType,
    resource_type,
    target_type,
)

if TYPE_CHECKING:
    from sync.drivers.git import GitBranch, Snapshot


def checked_by(check: Callable[[str], object]) -> list[Any]:
    def validator(text: str) -> None:
        try:
            check(text)
        except ValueError as error:
            raise Invalid(str(error)) from error

    return [validator]


class RepositoryPath(serializers.CharField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(max_length=500, validators=checked_by(valid_path), **kwargs)


class GitSpec(Spec):
    url = serializers.CharField(
        label="Repository",
        max_length=500,
        validators=checked_by(parse_remote),
        help_text="An HTTPS or SSH address, or the path of a bare repository on the worker.",
        style={"placeholder": "https://vcs.example.org/site/config.git"},
    )
    branch = serializers.CharField(default="main", max_length=200, validators=checked_by(valid_branch))
    username = serializers.RegexField(
        r"^\w[\w.@+-]*\Z", max_length=100, required=False, help_text="Unless the address has one."
    )
    credentials = CredentialsFile(
        required=False, help_text="A file with the password or token (HTTPS), or the private key (SSH)."
    )
    ca_bundle = CredentialsFile(
        label="CA bundle", required=False, help_text="For HTTPS, if the system doesn't trust the server's CA."
    )
    known_hosts = CredentialsFile(required=False, help_text="For SSH, a file with the server's host key.")
    author_email = serializers.EmailField(
        required=False, help_text="For servers that check who commits.", style={"advanced": True}
    )


@target_type
class Git(TargetType):
    name = "git"
    spec = GitSpec

    def connect(self, target: Target) -> "GitBranch":
        from sync.drivers.git import GitBranch
        from sync.drivers.git_transport import Access

        files = {name: target.credential(name) for name in ("credentials", "ca_bundle", "known_hosts")}
        access = Access(username=target.spec.get("username", ""), **files)  # type: ignore[arg-type]
        return GitBranch(target.spec["url"], target.spec["branch"], access, target.spec.get("author_email"))

    def check(self, target: Target, client: "GitBranch") -> None:
        client.fetch() if target.spec["observe_only"] else client.check()
        # The identity follows the branch, so that a copy which has fallen behind does not pass for it.
        if target.identity and (head := client.head_beside(target.identity)):
            Target.objects.filter(pk=target.pk, identity=target.identity).update(identity=head)

    def identity(self, client: "GitBranch") -> str:
        """A recent commit. The first one would take all history to find, and every fork has it."""
        return client.fetch(may_be_new=True).commit

    def recognises(self, client: "GitBranch", known: str) -> bool:
        return bool(client.head_beside(known))


@resource_type
class YamlFile(ResourceType):
    """The key is the file's path, and each field a dotted key in it: `conf.nova.pci.alias`.

    The file is made when it is absent, and removed with our last key if nothing else is in it.
    `facts["commit"]` is the commit at which our keys came to be as they are.
    """

    name = "yaml-file"
    whole = marked = False

    def read(self, session: Session, resources: list[Resource]) -> dict[str, Observed]:
        snapshot = session.client.fetch()
        return {resource.key: self._observe(snapshot, resource) for resource in resources}

    def write_all(self, session: Session, edits: list[Edit]) -> list[Observed | Exception | None]:
        """One commit a request. An edit that can't be made fails alone."""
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
        return git_yaml.edit(text, _changes(fields))

    def found(self, text: str, names: set[str]) -> Fields:
        data = git_yaml.read(text)
        values = {name: git_yaml.lookup(data, name.split("."), None) for name in sorted(names)}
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
        ours, known = digest({name: fields[name] for name in wanted}), resource.facts or {}
        commit = known["commit"] if known.get("digest") == ours else snapshot.commit
        return Observed(fields, facts={"commit": commit, "digest": ours, **facts})


def digest(value: Any) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()


def with_fields(data: Values, fields: Fields) -> Values:
    """A copy of a file's data with these dotted keys set. None removes one."""
    for keys, value in _changes(fields).items():
        data = git_yaml.changed(data, keys, value)
    return data


def _changes(fields: Fields) -> dict[git_yaml.Keys, Any]:
    return {
        tuple(name.split(".")): git_yaml.ABSENT if value is None else value for name, value in fields.items()
    }


def _message(request_id: int | None, edits: list[Edit]) -> str:
    subjects = textwrap.shorten(", ".join(sorted({edit.resource.subject for edit in edits})), 100)
    return f"Tenantry request {request_id}: {subjects}" if request_id else f"Tenantry: {subjects}"
