import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from django.contrib.auth.models import AbstractUser
from django.db import models, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.urls import reverse
from django.utils import timezone

from core.errors import Conflict

CONSOLE = "(console)"


class User(AbstractUser):
    class Role(models.TextChoices):
        APPROVER = "approver"
        ADMIN = "admin"

    role = models.CharField("site role", max_length=16, choices=Role, blank=True)

    # Set for one API call by a token that is limited to a tenant. It suspends the site role.
    only_tenant_id: int | None = None

    def save(self, *args, **kwargs) -> None:  # type: ignore[no-untyped-def]
        if self._state.adding and self.is_superuser:
            self.role = self.Role.ADMIN
        self.is_staff = self.is_superuser = self.role == self.Role.ADMIN
        super().save(*args, **kwargs)

    @classmethod
    def console(cls) -> "User":
        """The user that management commands act as. Nobody can take its name or sign in as it."""
        return cls.objects.get_or_create(
            username=CONSOLE, defaults={"role": cls.Role.ADMIN, "password": "!"}
        )[0]

    @property
    def is_admin(self) -> bool:
        return self.is_approver and self.role == self.Role.ADMIN

    @property
    def is_approver(self) -> bool:
        """Admins are approvers too. Both see every tenant."""
        return bool(self.role) and self.is_active and self.only_tenant_id is None


def new_installation_id() -> str:
    return secrets.token_hex(8)


class Site(models.Model):
    """The one row that describes this installation."""

    installation = models.CharField(max_length=32, default=new_installation_id, editable=False)
    frozen = models.TextField("reason for the freeze", blank=True)

    # The number of applied migrations when this process checked the database at start-up.
    migrations_at_start: ClassVar[int] = 0

    @classmethod
    def get(cls) -> "Site":
        return cls.objects.get_or_create(pk=1)[0]

    @classmethod
    def was_upgraded(cls) -> bool:
        """Whether the database has been migrated since this process started."""
        expected = cls.migrations_at_start
        return bool(expected) and expected != MigrationRecorder.Migration.objects.count()

    @classmethod
    @contextmanager
    def lock(cls) -> Iterator["Site"]:
        """A transaction that excludes all other changes to records, claims and resources."""
        with transaction.atomic():
            site = cls.objects.select_for_update().get_or_create(pk=1)[0]
            # Old code would misread migrated specs, and write wrong values to the targets.
            if cls.was_upgraded():
                raise Conflict("Tenantry is being upgraded. Try again once the new release has started.")
            yield site


class Record(models.Model):
    """Something that was asked for and approved. Kinds extend it, by proxy or with a table of their own."""

    kind = models.CharField(max_length=32)
    key = models.CharField(max_length=200, help_text="The name, after the tenant's where there is one.")
    name = models.CharField(max_length=100)
    tenant = models.ForeignKey(
        "tenants.Tenant", models.CASCADE, null=True, blank=True, related_name="records"
    )
    spec = models.JSONField(default=dict)
    uses = models.ManyToManyField("self", symmetrical=False, related_name="used_by", blank=True)
    removed = models.BooleanField(default=False, help_text="Kept until the targets show the removal.")
    abandoned = models.BooleanField(
        default=False, help_text="Removed here, and left as it is on the targets."
    )
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="one_record_a_key")]
        indexes = [models.Index(fields=["id"], condition=models.Q(removed=True), name="removed_records")]

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"

    def get_absolute_url(self) -> str:
        return reverse("record", args=[self.pk])


class Event(models.Model):
    """One line of the audit trail. Names are kept as text, so that it outlives what it is about."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(max_length=150, blank=True, help_text="Empty when Tenantry itself acted.")
    action = models.CharField(max_length=40, db_index=True)
    subject = models.CharField(max_length=240, blank=True, db_index=True)
    message = models.TextField(blank=True)
    detail = models.JSONField(default=dict, blank=True)
    tenant = models.ForeignKey("tenants.Tenant", models.SET_NULL, null=True, blank=True, related_name="+")
    request_id = models.BigIntegerField(null=True, blank=True, db_index=True)

    def __str__(self) -> str:
        return f"{self.action} {self.subject}"
