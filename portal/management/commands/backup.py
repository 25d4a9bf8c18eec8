from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import connection
from django.utils import timezone

from portal import database, upgrades


class Command(BaseCommand):
    help = "Copy the database into a new file in a folder, and print its path. credentials/ is left out."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path)

    def handle(self, *, folder: Path, **options: object) -> None:
        if upgrades.is_new():
            raise CommandError(f"The database is empty. Is TENANTRY_HOME ({settings.HOME}) right?")
        path = folder / f"tenantry-{timezone.now():%Y%m%dT%H%M%SZ}.{connection.vendor}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=folder) as scratch:  # so that no half-made file passes for a backup
                database.dump(draft := Path(scratch, "draft"))
                draft.chmod(0o600)
                draft.rename(path)
        except OSError as error:
            raise CommandError(f"Can't write to {folder}: {error.strerror}.") from error
        self.stdout.write(str(path))
