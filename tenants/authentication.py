from datetime import timedelta
from typing import Any

from django.utils import timezone
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions, permissions
from rest_framework.request import Request

from core.models import User
from tenants.models import Token

TOKENS = Token.objects.filter(user__is_active=True).select_related("user")
USE_RESOLUTION = timedelta(minutes=5)  # update last_used_at this rarely, so most reads cause no write


class TokenAuthentication(authentication.TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        now = timezone.now()
        token = next(iter(TOKENS.filter(digest=Token.digest_of(key))), None)
        if token is None or (token.expires_at and token.expires_at <= now):
            raise exceptions.AuthenticationFailed("The token is unknown, expired or revoked.")
        if token.last_used_at is None or now - token.last_used_at > USE_RESOLUTION:
            Token.objects.filter(pk=token.pk).update(last_used_at=now)
        token.user.only_tenant_id = token.tenant_id
        return token.user, token


class WithinTokenScope(permissions.IsAuthenticated):
    message = "This token is read-only."

    def has_permission(self, request: Request, view: Any) -> bool:
        read_only = isinstance(request.auth, Token) and request.auth.read_only
        return super().has_permission(request, view) and (
            not read_only or request.method in permissions.SAFE_METHODS
        )


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = TokenAuthentication
    name = "token"
    priority = 1

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
