"""Back up and restore the database."""

import os
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.core.management import CommandError
from django.db import connection
from django.db.backends.postgresql.client import DatabaseClient


def dump(path: Path) -> None:
    """A consistent copy, made while the portal runs."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM INTO %s", [str(path)])
    else:
        _run("pg_dump", "--format=custom", f"--file={path}")


@contextmanager
def loaded(path: Path) -> Iterator[None]:
    """Load a backup. If the `with` block raises CommandError, drop the loaded tables again."""
    before = set(connection.introspection.table_names())
    _load(path)
    try:
        yield
    except CommandError:
        with connection.schema_editor() as editor:
            for table in set(connection.introspection.table_names()) - before:
                editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})
        raise


def _load(path: Path) -> None:
    if connection.vendor == "sqlite":
        try:
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as source:
                source.execute("SELECT installation FROM core_site")
                source.backup(connection.connection)
        except sqlite3.Error as error:
            raise CommandError(f"{path} is not a backup of Tenantry on SQLite: {error}.") from error
    else:
        _run("pg_restore", "--single-transaction", "--no-owner", "--no-privileges", str(path.resolve()))


def _run(program: str, *arguments: str) -> None:
    """PostgreSQL's programs take the connection as psql does, with the password in the environment."""
    (_, *options, name), env = DatabaseClient.settings_to_cmd_args_env(connection.settings_dict, [])
    try:
        command = [program, *options, f"--dbname={name}", *arguments]
        subprocess.run(command, env=os.environ | (env or {}), check=True)
    except FileNotFoundError:
        raise CommandError(f"Put {program} on PATH, in a version at least as new as the server.") from None
    except subprocess.CalledProcessError:
        raise CommandError(f"{program} failed.") from None
