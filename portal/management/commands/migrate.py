from django.core.management.commands import migrate
from django.db.migrations.recorder import MigrationRecorder

from approvals import actions
from portal import upgrades


class Command(migrate.Command):
    help = "Bring the database up to this release, and plan the pending requests again."

    def handle(self, *arguments: object, **options: object) -> None:
        with upgrades.lock():
            upgrades.unapplied_migrations()  # refuses a newer release's database
            super().handle(*arguments, **options)
            only_asks = options["plan"] or options["check_unapplied"]
            if not only_asks and not upgrades.unapplied_migrations():
                # Select by timestamp, even if this run migrated nothing, to finish what a crashed run left.
                actions.refresh_all(planned_before=MigrationRecorder.Migration.objects.latest("pk").applied)
