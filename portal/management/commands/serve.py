import secrets
import socket
from collections.abc import Callable

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db.models import Q

from core import audit
from core.models import CONSOLE, User
from portal import serve, upgrades
from portal.models import Heartbeat

PARTS = ("web", "worker", "timer")


class Command(BaseCommand):
    help = "Migrate, then run the web server, the worker and the timer until Ctrl-C."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--host", default="127.0.0.1", help="the address to listen on (default: loopback)"
        )
        parser.add_argument("--only", choices=PARTS, nargs="+", help="run just these, and don't migrate")

    def handle(self, *, host: str, port: int, only: list[str] | None, **options: object) -> None:
        jobs: dict[str, Callable[[], None]] = {"worker": serve.work, "timer": serve.keep_time}
        if "web" in (only or PARTS):
            listener = self.listen(host, port)
            jobs["web"] = lambda: serve.WebServer(listener).run()
        if not only:
            upgrades.migrate()
            Heartbeat.objects.all().delete()  # an old heartbeat must not make this run look healthy
            self.welcome(settings.SITE_URL or f"http://127.0.0.1:{listener.getsockname()[1]}")
        upgrades.require_current()
        serve.supervise({part: jobs[part] for part in only or PARTS})

    def listen(self, host: str, port: int) -> socket.socket:
        try:
            return socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except (OSError, OverflowError) as error:
            raise CommandError(f"Can't listen on {host}:{port}: {error}. Choose another --port.") from None

    def welcome(self, address: str) -> None:
        self.stdout.write(f"Tenantry is at {address}/ and keeps its data in {settings.HOME}")
        people = User.objects.exclude(username=CONSOLE)
        if not people.filter(Q(role=User.Role.ADMIN, is_active=True) | Q(username="admin")).exists():
            password = secrets.token_urlsafe(15)
            User.objects.create_superuser("admin", password=password)
            audit.log("user.added", "user admin", User.Role.ADMIN, actor=None)
            self.stdout.write(f"Sign in as admin with the password {password} (shown only this once).")
        self.stdout.write("Ctrl-C stops it.")
        self.stdout.flush()
