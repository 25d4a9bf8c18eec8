"""Where the engine calls the apps above it. Subclass, override what you need, and add it to `hooks`."""

import logging
from collections.abc import Callable, Iterable

from django.db import transaction

from core.changes import Change, Draft
from core.models import Record
from core.registry import hooks
from core.specs import Values
from core.wants import Want
from sync.models import Target

logger = logging.getLogger(__name__)


class EngineHooks:
    def review(self, kind: str, changes: list[Change], draft: Draft) -> None:
        """Check and describe a request's changes of one kind, after that kind's own `review`."""

    def render(self, record: Record) -> Iterable[Want]:
        """Further wants for a record of any kind. It is not called for one that is being removed."""
        return ()

    def survey(self, target: Target, client: object) -> Values:
        """Runs in each survey, before the target's own type does. Returns facts by name."""
        return {}

    def tick(self) -> None:
        """Runs every second, so start with one cheap query for work."""

    def follow_up(self) -> None:
        """Runs under the site lock, after each approval and when resources go live. It may change records."""

    def conclude(self) -> None:
        """Runs after all follow-ups, to record their outcome."""


def run_each(functions: Iterable[Callable[[], None]]) -> None:
    """Run each function in its own transaction, so that one app's error does not stop the others."""
    for function in functions:
        try:
            with transaction.atomic():
                function()
        except Exception:
            logger.exception("%s failed", function.__qualname__)


def tick() -> None:
    run_each(hooks.of(EngineHooks.tick))
