from django.http import HttpResponseBase
from django.urls import path

from core import pages, views
from core.listing import listings
from core.pages import Visit
from portal.notify.models import Delivery


@pages.view
def resend(request: Visit) -> HttpResponseBase:
    deliveries = views.selected(request, listings["deliveries"].visible(request.user))

    def act() -> str:
        Delivery.resend([delivery.pk for delivery in deliveries])
        return "They will be sent again in a moment."

    return views.ask(request, "Send again", act, button="Send again", subjects=deliveries)


urlpatterns = [path("deliveries/resend/", resend, name="resend")]
