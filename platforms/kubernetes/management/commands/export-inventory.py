from django.core.management.base import BaseCommand, CommandError, CommandParser

from approvals.importing import sole_target
from core.errors import Invalid, explain
from platforms.kubernetes import reports


class Command(BaseCommand):
    help = "Print the labels that Tenantry sets on a cluster's Nodes, as an Ansible inventory."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--target", default="", help="needed where there are several clusters")
        parser.add_argument("--syntax", choices=list(reports.WRITERS), default="ini")

    def handle(self, *, target: str, syntax: str, **options: object) -> None:
        try:
            self.stdout.write(reports.export(sole_target(("kubernetes",), target), syntax), ending="")
        except Invalid as error:
            raise CommandError(explain(error)) from error
