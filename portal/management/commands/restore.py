from pathlib import Path

from django.core.management import BaseCommand, CommandError, CommandParser

from portal import database, upgrades
from sync import restores
from sync.actions import freeze


class Command(BaseCommand):
    help = "Load a backup into an empty database. The site starts frozen, so that it undoes no newer work."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: object) -> None:
        if not upgrades.is_new():
            raise CommandError("This database is not empty. Restore into a new TENANTRY_HOME or database.")
        with database.loaded(file):
            upgrades.migrate()
        freeze(f"Restored from {file.name}. Look at what has drifted before you thaw it.", actor=None)
        restores.take_note()  # so that the restore check doesn't freeze the site again after the thaw
        self.stdout.write("Restored, and frozen. Put credentials/ back, serve, look at the drift, then thaw.")
