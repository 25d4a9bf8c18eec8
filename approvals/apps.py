from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from approvals import api, pages
        from approvals.kinds import RuleKind
        from approvals.listings import Requests
        from approvals.record_lists import Records, Rules, Tenants
        from approvals.status import Arrivals
        from core.api import endpoints
        from core.kinds import kinds
        from core.listing import listings
        from core.pages import ui
        from core.registry import hooks

        kinds.add(RuleKind())
        listings.add(Requests(), Tenants("tenant"), Records("target"), Rules("rule"))
        hooks.add(Arrivals())
        endpoints.add(api.RequestEndpoint, api.RecordActions)
        ui.add(pages)
