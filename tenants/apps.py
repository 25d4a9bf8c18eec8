from django.apps import AppConfig


class TenantsConfig(AppConfig):
    name = "tenants"

    def ready(self) -> None:
        from core.kinds import kinds
        from core.listing import listings
        from core.pages import ui
        from tenants import pages
        from tenants.kinds import TenantKind
        from tenants.listings import Events

        kinds.add(TenantKind())
        listings.add(Events())
        ui.add(pages)
