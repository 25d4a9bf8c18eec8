from django.db import models
from django.utils import timezone

from core.models import User


class Identity(models.Model):
    """An account's identity at the OIDC provider, and its groups as of the last sign-in."""

    user = models.OneToOneField(User, models.CASCADE, related_name="identity")
    issuer = models.CharField(max_length=255)
    subject = models.CharField(max_length=255)
    groups = models.JSONField(default=list)
    role = models.CharField(max_length=16, blank=True, help_text="The site role that the groups give.")
    lapses_at = models.DateTimeField(null=True, db_index=True, help_text="When the groups stop counting.")

    class Meta:
        verbose_name_plural = "identities"
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_account_an_identity")]

    def __str__(self) -> str:
        return f"{self.user} at {self.issuer}"


class FailedSignIn(models.Model):
    name = models.CharField(max_length=64, help_text="A digest, as a name may be a mistyped password.")
    address = models.CharField(max_length=64)
    at = models.DateTimeField(default=timezone.now, db_index=True)
