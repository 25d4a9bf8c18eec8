"""The fields of a `git` target, and a field for a path in its repository."""

from collections.abc import Callable
from typing import Any

from rest_framework import serializers

from core.errors import Invalid
from core.specs import ADVANCED
from platforms.git.client.names import parse_remote, valid_branch, valid_path
from sync.specs import CredentialsFile, TargetSpec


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


class GitSpec(TargetSpec):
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
        required=False, help_text="For servers that check who commits.", style=ADVANCED
    )
