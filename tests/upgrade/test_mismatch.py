"""Code of one release, and a database of another."""

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from core.errors import Conflict
from core.models import Site
from portal import upgrades
from portal.models import Heartbeat
from tests.fixtures.toy import pool


@pytest.fixture
def recorder(site, monkeypatch):
    """What a test does to the list of applied migrations is put back."""
    monkeypatch.setattr(Site, "migrations_at_start", 0)
    recorder = MigrationRecorder(connection)
    applied = list(recorder.migration_qs)
    yield recorder
    recorder.flush()
    recorder.migration_qs.bulk_create(applied)


def test_an_older_database_must_be_migrated_first(recorder, settings):
    settings.MIGRATION_MODULES = {"git": "tests.upgrade.later"}
    with pytest.raises(CommandError, match="Then run `tenantry migrate`"):
        upgrades.require_current()
    upgrades.migrate()
    upgrades.require_current()


@pytest.mark.parametrize("start", [upgrades.require_current, lambda: call_command("migrate")])
def test_a_newer_database_is_refused(recorder, start):
    recorder.record_applied("portal", "9999_later")
    with pytest.raises(CommandError, match="restore the backup from before the upgrade"):
        start()


def test_a_process_that_outlives_an_upgrade_changes_nothing(recorder, site, toy, client):
    upgrades.require_current()
    site.apply(pool(count=2))
    Heartbeat.objects.create(at=timezone.now())
    assert client.get("/healthz").status_code == 200
    recorder.record_applied("portal", "9999_later")

    reply = site.api("admin").post("/api/v1/requests/", {"reason": "More", "changes": [pool(count=3)]})
    assert (reply.status_code, reply.json()["detail"][:26]) == (409, "Tenantry is being upgraded")
    with pytest.raises(Conflict):
        site.sync()
    assert toy.writes == []
    assert [client.get(probe).status_code for probe in ("/healthz", "/readyz")] == [503, 200]
