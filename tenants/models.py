import hashlib
import secrets
from typing import Any, ClassVar

from django.db import models
from django.utils import timezone

from core.models import Record, User


class OfKind(models.Manager[Any]):
    """The manager of a proxy of `Record`."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind

    def get_queryset(self) -> Any:
        return super().get_queryset().filter(kind=self.kind)


class Tenant(Record):
    """A team. Its own `tenant` is itself, so that one visibility rule covers it too."""

    objects: ClassVar[OfKind] = OfKind("tenant")

    class Meta:
        proxy = True


class Membership(models.Model):
    """Keyed by user name, so that a person can be added before their first sign-in."""

    class Role(models.TextChoices):
        OWNER = "owner"
        MEMBER = "member"
        VIEWER = "viewer"

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="memberships")
    username = models.CharField(max_length=150, db_index=True)
    role = models.CharField(max_length=16, choices=Role)
    from_group = models.BooleanField(
        default=False, help_text="Comes from sign-in, not from the tenant's spec."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "username", "from_group"], name="one_role_a_source")
        ]

    def __str__(self) -> str:
        return f"{self.username}, {self.role} of {self.tenant.name}"


class GroupRole(models.Model):
    """The role that a sign-in group gives in a tenant, as the tenant's spec has it."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="group_roles")
    group = models.TextField()
    role = models.CharField(max_length=16, choices=Membership.Role)


class Token(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    read_only = models.BooleanField(default=False)
    tenant = models.ForeignKey(Tenant, models.CASCADE, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def new_secret() -> str:
        return f"tnt_{secrets.token_urlsafe(32)}"

    @staticmethod
    def digest_of(secret: str) -> str:
        return hashlib.sha256(secret.encode()).hexdigest()
