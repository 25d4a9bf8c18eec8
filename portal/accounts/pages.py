from django.db import transaction
from django.http import HttpResponseBase
from django.urls import path

from core import pages, views
from core.listing import listings
from core.models import User
from core.pages import Context, Visit
from portal.accounts import actions, groups, oidc


@pages.view
def offboard(request: Visit) -> HttpResponseBase:
    people = views.selected(request, listings["users"].visible(request.user))

    @transaction.atomic
    def act() -> str:
        left = {name for person in people for name in actions.offboard(person.username, actor=request.user)}
        return "Offboarded." + (f" Left without an owner: {', '.join(sorted(left))}." if left else "")

    text = (
        "Their sign-ins and tokens end at once, their pending requests are rejected, and they leave every "
        "tenant, on the targets too. Their tenants' nodes and data stay."
    )
    return views.ask(request, "Offboard", act, button="Offboard", text=text, subjects=people, danger=True)


@pages.panel("accounts/ownerless.html", "home", side=True)
def ownerless(_: None, user: User) -> Context | None:
    tenants = list(groups.ownerless().order_by("name")[:20]) if user.is_admin else []
    return {"tenants": tenants} if tenants else None


urlpatterns = [
    path("login/oidc/", oidc.start, name="oidc"),
    path("login/oidc/callback/", oidc.callback, name="oidc-callback"),
    path("users/offboard/", offboard, name="offboard"),
]
