from django.db import models
from django.urls import reverse
from django.utils import timezone

from approvals.shapes import StoredPlan
from core.models import Record, User
from tenants.models import Tenant


class Request(models.Model):
    """A list of specs to put or remove, decided as a whole."""

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        REJECTED = "rejected"
        WITHDRAWN = "withdrawn"

    requester = models.ForeignKey(User, models.PROTECT, related_name="requests")
    reason = models.TextField(blank=True)
    summary = models.CharField(max_length=200)
    state = models.CharField(max_length=10, choices=State, default=State.PENDING, db_index=True)
    specs = models.JSONField(help_text="As they were filed.")
    plan: "models.JSONField[StoredPlan]" = models.JSONField()
    warnings = models.PositiveIntegerField(default=0)
    idempotency_key = models.CharField(max_length=200, blank=True)
    sent_digest = models.CharField(
        max_length=64, blank=True, help_text="Digest of the specs first sent with the key."
    )
    filed_at = models.DateTimeField(default=timezone.now)
    planned_at = models.DateTimeField(default=timezone.now)
    decided_at = models.DateTimeField(null=True, blank=True)
    live_at = models.DateTimeField(null=True, blank=True, help_text="When all of it first went live.")
    records = models.ManyToManyField(
        Record, blank=True, related_name="requests", help_text="Its status comes from these."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["requester", "idempotency_key"],
                condition=~models.Q(idempotency_key=""),
                name="filed_once",
            )
        ]
        indexes = [
            models.Index(
                fields=["id"], condition=models.Q(state="approved", live_at=None), name="requests_under_way"
            )
        ]

    def __str__(self) -> str:
        return f"request {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("request", args=[self.pk])

    def only_tenant_id(self) -> int | None:
        tenants = list(self.revisions.values_list("tenant", flat=True).distinct()[:2])
        return tenants[0] if len(tenants) == 1 else None


class Revision(models.Model):
    """One change in a request. The revisions of approved requests form each record's history."""

    request = models.ForeignKey(Request, models.CASCADE, related_name="revisions")
    kind = models.CharField(max_length=32)
    key = models.CharField(max_length=300)
    tenant = models.ForeignKey(Tenant, models.SET_NULL, null=True, related_name="+")
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)

    class Meta:
        indexes = [models.Index(fields=["key", "kind"], name="history_of_a_record")]


class Approval(models.Model):
    """One person's approval. It counts only for the plan that they saw."""

    request = models.ForeignKey(Request, models.CASCADE, related_name="approvals")
    approver = models.ForeignKey(User, models.PROTECT, related_name="+")
    digest = models.CharField(max_length=64)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["request", "approver"], name="one_approval_a_person")]
