import pytest
from django.db import connection
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor


@pytest.fixture
def migrate_specs(site):
    """Call it to apply a migration with these operations, as Django would."""
    executor = MigrationExecutor(connection)

    def apply(*operations):
        migration = Migration("0001_change", "later_release")
        migration.operations = operations
        executor.apply_migration(executor.loader.project_state(), migration)

    yield apply
    executor.recorder.migration_qs.filter(app="later_release").delete()
