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
                # By the time, not by whether this run migrated, so that the next run ends what a crash left.
                actions.refresh_all(planned_before=MigrationRecorder.Migration.objects.latest("pk").applied)
