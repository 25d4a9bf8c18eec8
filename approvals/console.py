"""The base class of the management commands that file requests."""

from collections.abc import Iterator
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from rest_framework.exceptions import APIException

from approvals import actions, filing, visibility
from approvals.importing import Imported, located
from approvals.models import Request
from approvals.status import status_of
from approvals.wording import plan_lines, reason_lines
from core.errors import Invalid, explain
from core.models import User
from sync import clock, foreground, status
from sync.models import Status


class FilingCommand(BaseCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        filing.add_arguments(parser)
        parser.add_argument("--as", dest="username", metavar="USER", help="who asks; by default, the console")

    def parts(self, data: bytes, options: dict[str, Any]) -> Iterator[Imported]:
        """What to file: usually one request."""
        raise NotImplementedError

    def handle(self, **options: Any) -> None:
        self.actor = _actor(options["username"])
        try:
            data = filing.read(options["file"])
        except ValueError as error:
            raise CommandError(str(error)) from error
        try:
            for imported in self.parts(data, options):
                self._file(imported, options)
        except APIException as error:
            raise CommandError(explain(error)) from error

    def _file(self, imported: Imported, options: dict[str, Any]) -> None:
        try:
            if options["dry_run"]:
                self._print(plan_lines(actions.preview(imported.specs, actor=self.actor)))
                return
            request = actions.file(
                imported.specs,
                options["reason"],
                actor=self.actor,
                approve_now=options["approve"],
                confirm=options["confirm"],
            )
        except Invalid as error:
            raise located(error, imported.places) from error
        self._print(plan_lines(visibility.plan_for(request, self.actor)))
        self.stdout.write(f"Request {request.pk} is {request.state}.")
        if options["wait"]:
            self._wait(request, clock.monotonic() + options["timeout"])

    def _wait(self, request: Request, deadline: float) -> None:
        """Wait until the request is live. Runs the sync itself, so it needs no worker."""
        while (now := status_of(request)) != Status.LIVE:
            request.refresh_from_db(fields=["state"])
            if request.state in (Request.State.REJECTED, Request.State.WITHDRAWN):
                raise CommandError(f"Request {request.pk} was {request.state}.")
            if now == Status.FAILED or clock.monotonic() > deadline:
                reasons = reason_lines(status.reasons(request.records.all()))
                raise CommandError("\n".join([f"Request {request.pk} is {now or request.state}.", *reasons]))
            if not foreground.work_on_what_is_due():
                clock.sleep(0.1)
        self.stdout.write(f"Request {request.pk} is live.")

    def _print(self, lines: Iterator[str]) -> None:
        self.stdout.write("\n".join(lines))


def _actor(username: str | None) -> User:
    """The default is the console user, an admin: whoever can run commands can read the database anyway."""
    if username is None:
        return User.console()
    if user := User.objects.filter(username=username, is_active=True).first():
        return user
    raise CommandError(f"There is no account named {username}.")
