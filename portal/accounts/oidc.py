"""Sign-in by OpenID Connect: the code flow with PKCE. Authlib checks the state, nonce and ID token."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse

from core.errors import Forbidden, explain
from core.pages import on_this_site
from portal.accounts import actions

SESSION_SECONDS = 12 * 3600  # short, so that active users sign in often and their groups stay current

logger = logging.getLogger(__name__)


def template_context(request: HttpRequest) -> dict[str, str]:
    return {"single_sign_on": settings.OIDC_NAME if settings.OIDC_ISSUER else ""}


def with_provider(view: Callable[[HttpRequest, Any], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    @wraps(view)
    def wrapper(request: HttpRequest) -> HttpResponse:
        if not settings.OIDC_ISSUER:
            raise Http404
        # Imported late: they are slow to load, and many sites never need them.
        from authlib.common.errors import AuthlibBaseError
        from authlib.integrations.django_client import OAuth
        from joserfc.errors import JoseError
        from requests import RequestException

        provider = OAuth().register(
            "site",
            client_id=settings.OIDC_CLIENT_ID,
            client_secret=settings.OIDC_CLIENT_SECRET,
            server_metadata_url=f"{settings.OIDC_ISSUER}/.well-known/openid-configuration",
            client_kwargs={
                "scope": settings.OIDC_SCOPES,
                "code_challenge_method": "S256",
                "default_timeout": 10,
            },
        )
        try:
            return view(request, provider)
        except Forbidden as error:
            problem, status = explain(error), 403
        except RequestException as error:
            logger.warning("The OIDC provider can't be reached: %s", error)
            problem, status = "The provider can't be reached. Try again later, or tell an admin.", 502
        except (AuthlibBaseError, JoseError) as error:
            logger.warning("An OIDC sign-in was refused: %r", error)
            problem, status = "The provider did not confirm who you are. Try again, or tell an admin.", 403
        return render(request, "accounts/refused.html", {"problem": problem}, status=status)

    return login_not_required(wrapper)


@with_provider
def start(request: HttpRequest, provider: Any) -> HttpResponse:
    request.session["next"] = on_this_site(request, request.GET.get("next"))
    return provider.authorize_redirect(request, request.build_absolute_uri(reverse("oidc-callback")))


@with_provider
def callback(request: HttpRequest, provider: Any) -> HttpResponse:
    token = provider.authorize_access_token(request)
    if "id_token" not in token:
        raise Forbidden("The provider sent no ID token. Tell an admin.")
    claims = dict(token["userinfo"])
    wanted = {settings.OIDC_USERNAME_CLAIM, settings.OIDC_GROUPS_CLAIM, "email"}
    if not wanted <= claims.keys() and "userinfo_endpoint" in provider.server_metadata:
        claims = provider.userinfo(token=token) | claims
    destination = request.session.pop("next", "/")
    auth.login(request, actions.admit(claims))
    request.session.set_expiry(SESSION_SECONDS)
    return HttpResponseRedirect(destination)
