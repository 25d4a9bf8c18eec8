from django.apps import AppConfig


class SyncConfig(AppConfig):
    name = "sync"

    def ready(self) -> None:
        from core.api import endpoints
        from core.kinds import kinds
        from core.listing import listings
        from core.pages import ui
        from sync import api, pages, steps
        from sync.kinds import Connection, TargetKind
        from sync.listings import Holds, Resources, Steps
        from sync.types import resource_types

        kinds.add(TargetKind())
        resource_types.add(Connection(), steps.Step(), steps.Wait())
        listings.add(Steps(), Resources(), Holds())
        endpoints.add(
            api.TargetActions, api.TenantActions, api.StepActions, api.HoldActions, api.SiteEndpoint
        )
        ui.add(pages)
