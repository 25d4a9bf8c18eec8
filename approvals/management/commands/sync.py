from django.core.management import BaseCommand, CommandError

from approvals.wording import reason_lines
from core.models import Record
from sync import foreground, status


class Command(BaseCommand):
    help = "Run one full pass over every target. Exits 0 when all is live."

    def handle(self, **options: object) -> None:
        foreground.full_pass()
        if reasons := status.reasons(Record.objects.all()):
            raise CommandError("\n".join(["Not all is live.", *reason_lines(reasons)]))
        self.stdout.write("All is live.")
