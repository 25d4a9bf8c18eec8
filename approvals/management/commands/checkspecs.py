from django.core.management import BaseCommand, CommandError

from approvals.spec_migrations import missing, schema

ADVICE = """\
The fields of specs have changed, without a migration. Write one that depends on {last},
with these operations from approvals.spec_migrations. If a field was renamed, use RenameSpecField instead.
"""


class Command(BaseCommand):
    help = "For developers: fail if the fields of a spec have changed with no migration."

    def handle(self, **options: object) -> None:
        migrations = missing.spec_migrations()
        try:
            migrated = missing.schema_after(migrations)
        except ValueError as error:
            raise CommandError(str(error)) from error
        if operations := list(missing.missing_operations(migrated, schema.in_code())):
            advice = ADVICE.format(last=(migrations[-1].app_label, migrations[-1].name))
            raise CommandError("\n".join([advice, *map(_line, operations)]))
        self.stdout.write("No spec has changed without a migration.")


def _line(operation: str) -> str:
    warning = "  # deletes the stored values: is it a rename?" if operation.startswith("Remove") else ""
    return f"    {operation},{warning}"
