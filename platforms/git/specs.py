"""The fields of a `git` target."""

from rest_framework import serializers

from core.fields import ADVANCED, Matching, Text, Typed
from platforms.git.client.names import parse_remote, valid_branch
from sync.specs import CredentialsFile, TargetSpec


class Email(Typed[str], serializers.EmailField):
    empty = str


class GitSpec(TargetSpec):
    url = Text(
        parse_remote,
        label="Repository",
        max_length=500,
        help_text="An HTTPS or SSH address, or the path of a bare repository on the worker.",
        style={"placeholder": "https://vcs.example.org/site/config.git"},
    )
    branch = Text(valid_branch, default="main", max_length=200)
    username = Matching(
        r"^\w[\w.@+-]*\Z", max_length=100, required=False, help_text="Unless the address has one."
    )
    credentials = CredentialsFile(
        required=False, help_text="A file with the password or token (HTTPS), or the private key (SSH)."
    )
    ca_bundle = CredentialsFile(
        label="CA bundle", required=False, help_text="For HTTPS, if the system doesn't trust the server's CA."
    )
    known_hosts = CredentialsFile(required=False, help_text="For SSH, a file with the server's host key.")
    author_email = Email(required=False, help_text="For servers that check who commits.", style=ADVANCED)
