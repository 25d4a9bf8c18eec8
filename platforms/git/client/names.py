"""Which addresses, branches and paths we accept. Forms use this too, so it doesn't import dulwich."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote, urlsplit

LOOPBACK = ("127.0.0.1", "::1", "localhost")
SCP_STYLE = re.compile(r"(?:(?P<user>\w[\w.-]*)@)?(?P<host>\w[\w.-]*):(?!/{2}|:)(?P<path>[^-].*)")
NOT_IN_A_BRANCH = re.compile(r"^[-/]|[/.]$|\.\.|//|@\{|(^|/)\.|\.lock(/|$)|[ ~^:?*\[\\]|^(@|HEAD|refs/.*)$")


@dataclass(frozen=True)
class Remote:
    transport: Literal["http", "ssh", "local"]
    path: str
    host: str = ""
    port: int | None = None
    user: str | None = None


def parse_remote(url: str) -> Remote:
    if not url.isprintable():
        raise ValueError("The address holds a control character.")
    if url.startswith("/"):
        return Remote("local", url)
    if scp := SCP_STYLE.fullmatch(url):
        return Remote("ssh", scp["path"], scp["host"], user=scp["user"])
    parts = urlsplit(url)
    if parts.password is not None or parts.query:
        raise ValueError("Leave secrets out of the address: put the password in a credentials file.")
    if parts.scheme == "file" and not parts.netloc and parts.path.startswith("/"):
        return Remote("local", unquote(parts.path))
    if parts.scheme == "http" and parts.hostname not in LOOPBACK:
        raise ValueError("Use https: over http, the password and the files travel in the clear.")
    if parts.scheme not in ("https", "http", "ssh") or not parts.hostname or not parts.path.strip("/"):
        raise ValueError("Give https://host/repo.git, ssh://host/repo.git, user@host:repo.git or /a/path.")
    user = unquote(parts.username) if parts.username else None
    return Remote("ssh" if parts.scheme == "ssh" else "http", parts.path, parts.hostname, parts.port, user)


def valid_branch(name: str) -> str:
    if not name or not name.isprintable() or NOT_IN_A_BRANCH.search(name):
        raise ValueError(f"{name!r} is not a branch name. Give one such as main or integration-1.5.")
    return name


def valid_path(path: str) -> str:
    parts = set(path.lower().split("/"))
    if parts & {"", ".", "..", ".git"} or "\\" in path or not path.isprintable():
        raise ValueError(f"{path!r} is not a path inside the repository, such as nova/values.yaml.")
    return path
