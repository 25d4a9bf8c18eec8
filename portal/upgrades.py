"""Keeps the code and the database at the same release."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import CommandError, call_command, get_commands
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from core.models import Site
from portal import __version__

# Commands that skip the migration check: they create the tables, or work with any release's.
SELF_RELIANT = ("backup", "checkspecs", "migrate", "restore", "serve")
ADVISORY_LOCK = int.from_bytes(b"tenantry")


def needs_tables(command: str) -> bool:
    """Whether a command needs a migrated database. Most of Django's own commands do not."""
    is_ours = get_commands().get(command) not in (None, "django.core", "drf_spectacular")
    return command == "shell" or (is_ours and command not in SELF_RELIANT)


def is_new() -> bool:
    return not MigrationRecorder(connection).has_table()


def migrate() -> None:
    call_command("migrate", interactive=False, verbosity=0)


@contextmanager
def lock() -> Iterator[None]:
    """Let one process migrate at a time: a file lock for SQLite, an advisory lock for PostgreSQL."""
    if connection.vendor == "sqlite":
        with open(settings.HOME / "migrate.lock", "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [ADVISORY_LOCK])


def unapplied_migrations() -> set[tuple[str, str]]:
    """Raises `CommandError` if the database has migrations that this release does not know."""
    loader = MigrationLoader(connection)
    known, applied = loader.disk_migrations.keys(), loader.applied_migrations.keys()
    if any(app in loader.migrated_apps for app, _ in applied - known):
        raise CommandError(
            f"A release newer than {__version__} has upgraded this database. "
            "Install that release, or restore the backup from before the upgrade."
        )
    return known - applied


def require_current() -> None:
    """Refuse a database of another release: now, and if it is upgraded while this process runs."""
    with lock():
        if unapplied_migrations():
            raise CommandError(
                f"This database is not ready for Tenantry {__version__}. "
                "If it has data, run `tenantry backup FOLDER`. Then run `tenantry migrate`."
            )
        Site.migrations_at_start = MigrationRecorder.Migration.objects.count()
