from django.core.management import BaseCommand, CommandError, CommandParser

from core.errors import Invalid, explain
from core.models import User
from portal.accounts import actions


class Command(BaseCommand):
    help = "Take all of a person's access away: sign-ins, tokens, and their roles here and on the targets."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def handle(self, *, name: str, **options: object) -> None:
        try:
            ownerless = actions.offboard(name, actor=User.console())
        except Invalid as error:
            raise CommandError(explain(error)) from error
        self.stdout.write(f"Offboarded {name}.")
        if ownerless:
            self.stdout.write(f"Left without an owner: {', '.join(ownerless)}.")
