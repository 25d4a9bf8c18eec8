from django.apps import AppConfig
from django.db.models.signals import post_save


class AccountsConfig(AppConfig):
    name = "portal.accounts"

    def ready(self) -> None:
        from core.api import endpoints
        from core.listing import listings
        from core.pages import ui
        from core.registry import hooks
        from portal.accounts import api, groups, pages
        from portal.accounts.listings import Users

        listings.add(Users())
        hooks.add(groups.Lapses())
        endpoints.add(api.UserActions)
        ui.add(pages)
        post_save.connect(groups.regroup, sender="tenants.Tenant")
