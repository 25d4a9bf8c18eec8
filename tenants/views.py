"""People's own API tokens."""

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.cache import never_cache

from core import pages
from core.pages import Visit
from core.views import ask
from tenants import tokens
from tenants.forms import TokenForm


@never_cache
def own_tokens(request: Visit) -> HttpResponse:
    user, secret = request.user, ""
    form = TokenForm(user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        expires_at = timezone.now() + form.cleaned_data.pop("lifetime")
        secret = tokens.issue(user, actor=user, expires_at=expires_at, **form.cleaned_data)
        form = TokenForm(user)
    url = request.build_absolute_uri(pages.url("api:pools-list"))
    context = {
        "title": "API tokens",
        "form": form,
        "secret": secret,
        "example": f'curl -H "Authorization: Bearer $TENANTRY_TOKEN" {url}',
        "tokens": user.tokens.select_related("tenant").order_by("-pk"),
        "now": timezone.now(),
    }
    return render(request, "tenants/tokens.html", context)


@pages.view
def revoke(request: Visit, pk: int) -> HttpResponseBase:
    token = get_object_or_404(request.user.tokens, pk=pk)

    def end() -> str:
        tokens.revoke(token, actor=request.user)
        return f"Revoked {token.name}."

    text = "Whatever uses this token stops working at once."
    return ask(request, f"Revoke {token.name}", end, text=text, button="Revoke", danger=True)
