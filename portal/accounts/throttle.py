"""Slow down password guessing. Every password form, the admin console's too, comes through here."""

from datetime import timedelta
from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.core.exceptions import ValidationError
from django.db.models import Count, Q
from django.utils import timezone
from django.utils.crypto import salted_hmac
from rest_framework.throttling import BaseThrottle

from core.models import User
from portal.accounts.models import FailedSignIn

WINDOW_MINUTES = 15
# The low limit is for one name from one address, so that a stranger can't easily lock a person out.
LIMITS = {"both": 5, "of_name": 50, "of_address": 50}


class ThrottledBackend(ModelBackend):
    def authenticate(
        self,
        request: Any,
        username: str | None = None,
        password: str | None = None,
        **others: Any,
    ) -> User | None:
        name = salted_hmac("sign-in", str(username), algorithm="sha256").hexdigest()
        address = str(BaseThrottle().get_ident(request))[:64] if request else ""
        FailedSignIn.objects.filter(at__lt=timezone.now() - timedelta(minutes=WINDOW_MINUTES)).delete()
        # Record a failure before checking the password, so that parallel guesses can't exceed the limit.
        attempt = FailedSignIn.objects.create(name=name, address=address)
        failures = FailedSignIn.objects.aggregate(
            both=Count("pk", filter=Q(name=name, address=address)),
            of_name=Count("pk", filter=Q(name=name)),
            of_address=Count("pk", filter=Q(address=address)),
        )
        if any(failures[key] > limit for key, limit in LIMITS.items()):
            attempt.delete()
            raise ValidationError(f"Too many failed sign-ins. Try again in {WINDOW_MINUTES} minutes.")
        if user := super().authenticate(request, username, password, **others):
            FailedSignIn.objects.filter(name=name, address=address).delete()
        return user
