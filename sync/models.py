from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from core.models import Record
from sync.shapes import Drift, Share
from tenants.models import Tenant


class Status(models.TextChoices):
    """Worst first: a record has the first status that any of its resources has."""

    FAILED = "failed"
    DRIFTED = "drifted"
    SYNCING = "syncing"
    WAITING = "waiting"
    LIVE = "live"


class Target(Record):
    """A connected system."""

    record_ptr = models.OneToOneField(
        Record, models.CASCADE, parent_link=True, primary_key=True, related_name="as_target"
    )
    type = models.CharField(max_length=16)
    identity = models.CharField(
        max_length=200, blank=True, help_text="Tells the system from another at its address."
    )
    problem = models.TextField(blank=True, help_text="What the last connection check found wrong.")
    unrendered = models.BooleanField(
        default=False, help_text="Discovery changed something, so its records need rendering."
    )
    surveyed_at = models.DateTimeField(null=True, blank=True)
    survey_due_at = models.DateTimeField(default=timezone.now)
    pass_due_at = models.DateTimeField(default=timezone.now)

    def credential(self, field: str = "credentials") -> Path | None:
        """The file that a field of the spec names."""
        name = self.spec.get(field)
        return Path(settings.CREDENTIALS_DIR, name) if name else None

    def linked(self, field: str) -> "Target":
        """The target that a field of this one's spec names."""
        return Target.objects.get(name=self.spec[field])

    def fact(self, name: str, default: object = None) -> Any:
        """What the last survey learned, for plans and renderers, which make no network calls."""
        value = self.facts.filter(name=name).values_list("value", flat=True).first()
        return default if value is None else value


class Fact(models.Model):
    target = models.ForeignKey(Target, models.CASCADE, related_name="facts")
    name = models.CharField(max_length=60)
    value = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["target", "name"], name="one_fact_a_name")]


class Resource(models.Model):
    """One remote object. Its field maps are flat, and the resource type defines their keys."""

    target = models.ForeignKey(Target, models.CASCADE, related_name="resources")
    type = models.CharField(max_length=60)
    key = models.CharField(max_length=600)
    ref = models.CharField(max_length=700, unique=True)

    # Written when records are rendered.
    wanted = models.JSONField(null=True, help_text="Null once no record wants it.")
    after = models.JSONField(default=list, help_text="The resources that must be live first.")
    adopt = models.BooleanField(default=False)
    abandon = models.BooleanField(default=False, help_text="Remove our mark and nothing else.")
    generation = models.PositiveIntegerField(default=1)
    tenant = models.ForeignKey(Tenant, models.SET_NULL, null=True, related_name="+")
    subject = models.CharField(max_length=240, help_text="The record that last changed it.")
    request_id = models.BigIntegerField(null=True)

    # Written by the reconciler.
    before = models.JSONField(null=True, help_text="The values of our fields before we wrote them.")
    written = models.JSONField(null=True, help_text="The wanted fields when they last matched.")
    observed = models.JSONField(null=True)
    facts = models.JSONField(null=True)
    remote_id = models.CharField(max_length=200, blank=True)
    sending = models.BooleanField(default=False, help_text="A write was sent, and its result is unknown.")
    status = models.CharField(max_length=8, choices=Status, default=Status.SYNCING, db_index=True)
    message = models.TextField(blank=True)
    blocker = models.CharField(max_length=700, blank=True)
    since = models.DateTimeField(null=True, help_text="When the present wait began.")
    attempts = models.PositiveIntegerField(default=0)
    final = models.BooleanField(default=False, help_text="Refused: not sent again until something changes.")
    drift: "models.JSONField[Drift | None]" = models.JSONField(
        null=True, help_text="The last difference found, when, and how often."
    )
    due_at = models.DateTimeField(null=True, db_index=True)

    def __str__(self) -> str:
        return f"{self.type} {self.key}"


class Contribution(models.Model):
    """One record's share in a resource. It stays, empty, until the target shows that the share is gone."""

    record = models.ForeignKey(Record, models.CASCADE, related_name="contributions")
    resource = models.ForeignKey(Resource, models.CASCADE, related_name="contributions")
    share: "models.JSONField[Share | None]" = models.JSONField(null=True)
    releasing = models.JSONField(null=True, help_text="Nodes that have left the share, not yet seen gone.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["record", "resource"], name="one_share_a_record")]

    @property
    def nodes(self) -> set[int]:
        """The nodes that the target may still tie to the record."""
        return {*(self.share.get("nodes", ()) if self.share else ()), *(self.releasing or ())}


class Hold(models.Model):
    """Stops our writes for one record or one node, until it expires."""

    record = models.ForeignKey(Record, models.CASCADE, null=True, blank=True, related_name="holds")
    node = models.ForeignKey("nodes.Node", models.SET_NULL, null=True, blank=True, related_name="holds")
    subject = models.CharField(max_length=240)
    reason = models.CharField(max_length=500)
    placed_by = models.CharField(max_length=150)
    until = models.DateTimeField()

    def __str__(self) -> str:
        return f"hold on {self.subject}"


class WorkerLock(models.Model):
    name = models.CharField(max_length=60, primary_key=True)
    holder = models.CharField(max_length=32)
    until = models.DateTimeField()


class DatabaseIdentity(models.Model):
    """One row, on PostgreSQL: the database's identity at the last restore check. See sync/restores.py."""

    copy = models.CharField(max_length=20, help_text="Changes when it is loaded from a dump.")
    run = models.CharField(
        max_length=60, help_text="Changes when its server starts or its tables are refilled."
    )
