"""Hundreds of tests start from the same few sites. On SQLite each is built once, and then copied."""

import sqlite3
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.utils import timezone

from core.models import Event, User
from sync.models import Target

_snapshots = {}


def build_once(name, build):
    """`build` must change nothing but the database."""
    so_far = (*User.objects.values_list("username", "role"), *Event.objects.values_list("action", "subject"))
    key = name, so_far
    if connection.vendor != "sqlite" or Target.objects.exists():  # a target's address differs each time
        build()
    elif key not in _snapshots:
        build()
        connection.connection.backup(_snapshots.setdefault(key, sqlite3.connect(":memory:")))
    else:
        _snapshots[key].backup(connection.connection)
        (settings.HOME / "last-write").unlink(missing_ok=True)  # or the engine would notice the restore
        later = timezone.now() + timedelta(seconds=30)
        Target.objects.update(survey_due_at=later, pass_due_at=later)
