from datetime import timedelta

from django.core.management import BaseCommand, CommandError, CommandParser
from django.utils import timezone

from core.models import User
from tenants import tokens


class Command(BaseCommand):
    help = "Make an API token for an account, and print it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="the account")
        parser.add_argument("--days", type=int, help="how long it lasts; by default, until it is revoked")
        parser.add_argument("--read-only", action="store_true")

    def handle(self, *, name: str, days: int | None, read_only: bool, **options: object) -> None:
        user = User.objects.filter(username=name).first()
        if user is None:
            raise CommandError(f"There is no account named {name}. Add it with `tenantry adduser {name}`.")
        expires_at = None if days is None else timezone.now() + timedelta(days=days)
        self.stdout.write(
            tokens.issue(user, "command line", actor=None, expires_at=expires_at, read_only=read_only)
        )
