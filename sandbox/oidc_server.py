"""The provider's own Django project. It runs in its state folder: oidc_server.py PORT SECRET REDIRECT_URI."""

import json
import sys
from pathlib import Path
from typing import Any

import django
from django.conf import settings
from django.core.management import call_command
from django.http import HttpRequest, HttpResponseBase
from joserfc.jwk import RSAKey

FORM = '<form method="post">{{ form }}<input type="hidden" name="next" value="{{ next }}">{% csrf_token %}'
urlpatterns: list[Any] = []


def configure(secret: str) -> None:
    pages = {"registration/login.html": f"{FORM}<button>Continue</button></form>"}
    settings.configure(
        SECRET_KEY=secret,
        ALLOWED_HOSTS=["localhost"],
        ROOT_URLCONF=__name__,
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "oidc.sqlite3"}},
        INSTALLED_APPS=["oauth2_provider", *(f"django.contrib.{app}" for app in ("auth", "contenttypes"))],
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "OPTIONS": {"loaders": [("django.template.loaders.locmem.Loader", pages)]},
            }
        ],
        OAUTH2_PROVIDER={
            "OIDC_ENABLED": True,
            "OIDC_RSA_PRIVATE_KEY": RSAKey.generate_key().as_pem(private=True).decode(),
            "OAUTH2_VALIDATOR_CLASS": f"{__name__}.Validator",
            "SCOPES": dict.fromkeys(["openid", "profile", "email"], ""),
        },
    )
    django.setup()


if __name__ == "__main__":
    port, secret, redirect_uri = sys.argv[1:]
    configure(secret)

    from django.contrib.auth.models import User
    from django.contrib.auth.views import LoginView
    from django.urls import include, path
    from oauth2_provider.models import Application
    from oauth2_provider.oauth2_validators import OAuth2Validator

    class Validator(OAuth2Validator):
        oidc_claim_scope = None

        def get_additional_claims(self, request: Any) -> Any:
            claims = json.loads(Path(f"{request.user.username}.json").read_text())
            return {"preferred_username": request.user.username} | claims

    def sign_in(request: HttpRequest) -> HttpResponseBase:
        for file in Path().glob("*.json"):
            if not User.objects.filter(username=file.stem).exists():
                User.objects.create_user(file.stem, password=secret)
        return LoginView.as_view()(request)

    urlpatterns += [path("accounts/login/", sign_in), path("", include("oauth2_provider.urls"))]
    call_command("migrate", verbosity=0)
    Application.objects.create(
        client_id="tenantry",
        client_secret=secret,
        client_type="confidential",
        authorization_grant_type="authorization-code",
        algorithm="RS256",
        redirect_uris=redirect_uri,
        skip_authorization=True,
    )
    call_command("runserver", f"127.0.0.1:{port}", use_reloader=False, skip_checks=True)
