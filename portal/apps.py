from importlib import import_module

from django.apps import AppConfig
from django.core import checks
from django.db.models.signals import post_save

from portal import logs


class PortalConfig(AppConfig):
    """The last app, so that all the others have added their parts."""

    name = "portal"

    def ready(self) -> None:
        from approvals.admin import register_the_rest
        from core.pages import ui
        from portal import pages, wiring

        import_module("portal.celery")
        post_save.connect(logs.note_request, sender="core.Event")
        ui.add(pages)
        register_the_rest()
        checks.register(wiring.check)
