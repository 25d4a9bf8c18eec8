from datetime import datetime

from django.db import transaction

from core import audit
from core.models import User
from tenants.models import Tenant, Token


@transaction.atomic
def issue(
    user: User,
    name: str,
    *,
    actor: User | None,
    expires_at: datetime | None = None,
    read_only: bool = False,
    tenant: Tenant | None = None,
) -> str:
    """Make a token. Only its digest is kept, so the secret returned can't be shown again."""
    secret = Token.new_secret()
    Token.objects.create(
        user=user,
        name=name,
        digest=Token.digest_of(secret),
        expires_at=expires_at,
        read_only=read_only,
        tenant=tenant,
    )
    audit.log("token.issued", f"user {user}", name, actor=actor)
    return secret


@transaction.atomic
def revoke(token: Token, *, actor: User | None) -> None:
    audit.log("token.revoked", f"user {token.user}", token.name, actor=actor)
    token.delete()
