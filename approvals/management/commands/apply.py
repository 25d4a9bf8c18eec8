from collections.abc import Iterator
from typing import Any

from django.core.management import CommandParser

from approvals.console import FilingCommand
from approvals.importing import Imported, read_specs
from sync import foreground
from sync.models import Target


class Command(FilingCommand):
    help = "File a request from a YAML file of specs, and print its plan."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        # Only here for --help: portal/cli.py handles it before Django is loaded.
        parser.add_argument("--url", help="file it on a remote portal, with the token in TENANTRY_TOKEN")

    def parts(self, data: bytes, options: dict[str, Any]) -> Iterator[Imported]:
        specs = read_specs(data)
        places = {f"spec {number}": spec for number, spec in enumerate(specs, 1)}
        known = list(Target.objects.values_list("name", flat=True))
        targets = {
            place: spec
            for place, spec in places.items()
            if isinstance(spec, dict) and spec.get("kind") == "target"
        }
        connects = any(spec.get("name") not in known for spec in targets.values())
        if connects and len(targets) < len(specs) and options["approve"] and not options["dry_run"]:
            # The rest can only be planned once the new targets' nodes have been discovered.
            yield Imported(list(targets.values()), list(targets))
            foreground.work_on_what_is_due()
            places = {place: spec for place, spec in places.items() if place not in targets}
        yield Imported(list(places.values()), list(places))
