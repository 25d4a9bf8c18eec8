from django.core.management import BaseCommand, CommandParser

from approvals.importing import export_specs
from core import yamlio
from sync.models import Resource
from sync.types import resource_types


class Command(BaseCommand):
    help = "Print every record as a spec that `apply` reads, or every wanted object as a manifest."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--manifests", metavar="TARGET", help="the objects wanted on this target, for GitOps"
        )

    def handle(self, *, manifests: str | None, **options: object) -> None:
        if manifests is None:
            self.stdout.write(yamlio.dump(export_specs()), ending="")
            return
        wanted = Resource.objects.filter(target__name=manifests, wanted__isnull=False).order_by("pk")
        for resource in wanted.iterator():
            if manifest := resource_types[resource.type].manifest(resource):
                self.stdout.write(f"---\n{yamlio.dump(manifest)}", ending="")
