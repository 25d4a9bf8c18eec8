"""Detect a database restored from a backup, and freeze the site before it undoes newer work on the targets.

There are two checks. A worker records the newest audit event in a file outside the database. Because a new
pod has no such file, PostgreSQL also stores a table's ids and its start time, which any restore changes.
"""

import os
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import orjson
from django.conf import settings
from django.db import connection

from core.models import Event, Site
from sync import actions, compare
from sync.models import DatabaseIdentity
from sync.types import Edit

STARTED = time.monotonic()
FIRST_PASSES = 600  # seconds after start-up by which a worker has checked every resource
REWOUND = "The database is older than the one that the workers last saw, so it must have been restored."
LOADED = "The database was loaded from a copy, so it may be an old backup."
COPIED = "The data folder is a copy, and the targets differ from it, so it may be an old backup."
RESTARTED = (
    "The database restarted while no worker ran, and the targets differ from it, so it may be a backup."
)
HARMLESS_SO_FAR = (COPIED, RESTARTED)  # a move or a reboot looks the same, so freeze only on drift
ADVICE = "Look at what has drifted before you thaw the site: thawing puts it back."


def pause(edits: list[Edit]) -> dict[int, str]:
    doubt = check(differs=any(compare.drift(edit) is not None for edit in edits))
    return {edit.resource.pk: f"The site is frozen: {doubt}" for edit in edits if doubt}


def check(*, differs: bool = False) -> str:
    """Runs before each batch of writes and each survey. Returns why it froze the site, if it did."""
    site = Site.get()
    doubt = "" if site.frozen else _doubt(site)
    if doubt in HARMLESS_SO_FAR and not differs:
        return ""
    if doubt:
        actions.freeze(f"{doubt} {ADVICE}", actor=None)
    take_note()
    return doubt


def take_note() -> None:
    """Record this database as the baseline for later checks. It is either trusted or already frozen."""
    event, at = Event.objects.values_list("pk", "at").latest("pk")
    note = {"installation": Site.get().installation, "event": event, "at": at.timestamp()}
    with tempfile.NamedTemporaryFile(dir=settings.HOME, prefix=".last-write", delete=False) as file:
        file.write(orjson.dumps(note | {"inode": os.fstat(file.fileno()).st_ino, "written": time.time()}))
    os.replace(file.name, settings.HOME / "last-write")
    if (now := _database_identity()) and not DatabaseIdentity.objects.filter(**now).exists():
        DatabaseIdentity.objects.update_or_create(pk=1, defaults=now)


def _doubt(site: Site) -> str:
    now = _database_identity()
    was = DatabaseIdentity.objects.first() if now else None
    if was and was.copy != now["copy"]:
        return LOADED
    is_new_worker = time.monotonic() < STARTED + FIRST_PASSES
    if (doubt := _doubt_by_note(site)) is not None:
        return doubt if doubt != COPIED or is_new_worker else ""
    if Path(connection.settings_dict["NAME"]).parent == settings.HOME:  # SQLite, with no last-write file
        return LOADED if Event.objects.filter(action="resource.written").exists() else ""
    return RESTARTED if was and was.run != now["run"] and is_new_worker else ""


def _doubt_by_note(site: Site) -> str | None:
    """Check the last-write file. Returns None if there is none for this installation."""
    try:
        with open(settings.HOME / "last-write", "rb") as file:
            note, status = orjson.loads(file.read()), os.fstat(file.fileno())
    except FileNotFoundError:
        return None
    except orjson.JSONDecodeError:  # cut short by a loss of power
        return ""
    if note["installation"] != site.installation:
        return None
    event = Event.objects.filter(pk=note["event"]).only("at").first()
    if event is None or abs(event.at.timestamp() - note["at"]) > 0.001:  # its id may have been used again
        doubt = REWOUND
    elif status.st_ino != note["inode"] or status.st_ctime > note["written"] + 5:
        doubt = COPIED
    else:
        return ""
    thaws = Event.objects.filter(action="site.thawed", at__gt=datetime.fromtimestamp(status.st_ctime, UTC))
    return "" if thaws.exists() else doubt


def _database_identity() -> dict[str, str]:
    """Values that a restore changes: a dump recreates or truncates tables; a file restore needs a restart."""
    if connection.vendor != "postgresql":
        return {}
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT oid::text, relfilenode || ' ' || extract(epoch FROM pg_postmaster_start_time()) "
            "FROM pg_class WHERE oid = %s::regclass",
            [Site._meta.db_table],
        )
        return dict(zip(("copy", "run"), cursor.fetchone(), strict=True))
