import secrets
import sys
from getpass import getpass

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import transaction

from core import audit
from core.models import User


class Command(BaseCommand):
    help = "Add a local account. Without a terminal, a random password is made and printed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", choices=User.Role.values, default="")
        parser.add_argument("--email", default="")

    def handle(self, *, name: str, role: str, email: str, **options: object) -> None:
        user = User(username=name, role=role, email=email)
        try:
            user.full_clean(exclude=["password"])
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        typed = getpass("Password (empty for a random one): ") if sys.stdin.isatty() else ""
        password = typed or secrets.token_urlsafe(15)
        user.set_password(password)
        with transaction.atomic():
            user.save()
            audit.log("user.added", f"user {name}", role, actor=None)
        self.stdout.write(f"Added {name}." if typed else f"Added {name}, with the password {password}")
