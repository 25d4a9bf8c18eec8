from django.apps import AppConfig


class NotifyConfig(AppConfig):
    name = "portal.notify"

    def ready(self) -> None:
        from core.api import endpoints
        from core.kinds import kinds
        from core.listing import listings
        from core.pages import ui
        from portal.notify import api, pages
        from portal.notify.kinds import WebhookKind
        from portal.notify.listings import Deliveries, Webhooks

        kinds.add(WebhookKind())
        listings.add(Deliveries(), Webhooks("webhook"))
        endpoints.add(api.DeliveryActions)
        ui.add(pages)
