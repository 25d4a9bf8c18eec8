"""Creates and updates accounts at OIDC sign-in, and offboards people."""

from collections.abc import Mapping
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone

from approvals import actions as requests
from approvals.models import Request
from core import audit
from core.errors import Forbidden, Invalid
from core.models import CONSOLE, Site, User
from portal.accounts import groups
from portal.accounts.models import Identity
from sync.actions import remove_member
from tenants import access, tokens
from tenants.models import Tenant


def admit(claims: Mapping[str, object]) -> User:
    """The account of the person whom a verified ID token describes, with the roles that they have now."""
    known_as = {"issuer": claims["iss"], "subject": claims["sub"]}
    with Site.lock():
        identity = Identity.objects.filter(**known_as).first() or Identity(user=_add_user(claims), **known_as)
        user = identity.user
        if not user.is_active:
            raise Forbidden("This account has been closed. Ask an admin.")
        if claims.get("email") and claims.get("email_verified") is not False:
            user.email = str(claims["email"])[:254]
            user.save()
        named = claims.get(settings.OIDC_GROUPS_CLAIM) or []
        identity.lapses_at = timezone.now() + timedelta(days=settings.OIDC_LAPSE_DAYS)
        groups.set_groups(identity, {str(name) for name in (named if isinstance(named, list) else [named])})
    return user


def _add_user(claims: Mapping[str, object]) -> User:
    """Create an account. An existing one with the same name is never reused, and names never change."""
    claim = settings.OIDC_USERNAME_CLAIM
    user = User(username=str(claims.get(claim) or ""))
    user.set_unusable_password()
    if claim == "email" and claims.get("email_verified") is False:
        raise Forbidden("Verify your email address with the provider first.")
    if User.objects.filter(username__iexact=user.username).exists():
        raise Forbidden(
            f"Another account is already named {user}. Sign in with its password, or ask an admin."
        )
    try:
        user.full_clean()
    except ValidationError:
        raise Forbidden(f"The provider gave no usable user name in “{claim}”. Tell an admin.") from None
    user.save()
    audit.log("user.added", f"user {user}", f"Signed in through {claims['iss']}.", actor=None)
    return user


def offboard(username: str, *, actor: User) -> list[str]:
    """Take all of a person's access away, at once. Returns the tenants that are left without an owner."""
    access.require_admin(actor)
    if username in (actor.username, CONSOLE):
        raise Invalid({"username": ["You can't offboard yourself or the console."]})
    with Site.lock():
        user = User.objects.filter(username=username).first()
        tenants = list(Tenant.objects.filter(memberships__username=username).distinct())
        if not (user or tenants):
            raise Invalid({"username": [f"No account or member is named {username}."]})
        audit.log("user.offboarded", f"user {username}", actor=actor)
        if user:
            _close_account(user, actor)
        for tenant in tenants:
            remove_member(tenant, username, actor=actor)
            groups.flag_if_ownerless(tenant)
        left = groups.ownerless().filter(pk__in=[tenant.pk for tenant in tenants])
        return sorted(left.values_list("name", flat=True))


def _close_account(user: User, actor: User) -> None:
    for request in user.requests.filter(state=Request.State.PENDING):
        requests.reject(request, f"{user} has been offboarded.", actor=actor)
    for token in user.tokens.all():
        tokens.revoke(token, actor=actor)
    Identity.objects.filter(user=user).update(groups=[], role="", lapses_at=None)
    user.groups.clear()
    user.is_active, user.role = False, ""
    user.set_unusable_password()  # this ends every session, even if the account is reactivated
    user.save()
