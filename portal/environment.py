"""Read settings from the environment. An invalid value stops start-up with an error that names it."""

import os
import secrets
import tempfile
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from zoneinfo import ZoneInfo

import environ
from django.core.exceptions import ImproperlyConfigured

env = environ.FileAwareEnv()  # NAME_FILE gives the path of a file that holds NAME's value


def text(name: str, default: str = "") -> str:
    try:
        return str(env.str(name, default="")).strip() or default
    except OSError as error:
        raise ImproperlyConfigured(f"{name}_FILE can't be read: {error}") from None


def items(name: str) -> list[str]:
    """A list with commas. Spaces don't separate, since group names have them."""
    return [item.strip() for item in text(name).split(",") if item.strip()]


def networks(name: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(item) for item in items(name)]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} must list addresses or networks: {error}.") from None


def choice(name: str, *choices: str) -> str:
    """The first choice is the default."""
    value = text(name, choices[0]).lower()
    if value not in choices:
        raise ImproperlyConfigured(f"{name} is “{value}”, but must be one of: {', '.join(choices)}.")
    return value


def flag(name: str) -> bool:
    return choice(name, "false", "true", "0", "1") in ("true", "1")


def number(name: str, default: int, least: int = 1) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or int(value) < least:
        raise ImproperlyConfigured(f"{name} is “{value}”, but must be a whole number from {least} up.")
    return int(value)


def time_zone(name: str) -> str:
    try:
        return ZoneInfo(text(name, "UTC")).key
    except (KeyError, ValueError, OSError):
        raise ImproperlyConfigured(f"{name} must name a time zone, such as Europe/Oslo.") from None


def private_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"Can't make the folder {path}: {error.strerror}.") from None
    return path.resolve()


def kept_secret(path: Path) -> str:
    """Read a secret from a file, generating it on first use. Safe when processes start together."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text().strip()
