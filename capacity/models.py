from django.db import models
from django.utils import timezone

from nodes.models import Claim, Node, Pool
from sync.models import Target


class Move(models.Model):
    """Tracks one node's move from another platform to the pool that has claimed it."""

    class Stage(models.TextChoices):
        DRAINING = "draining"  # the previous pool has not released it yet
        CLOSING = "closing"  # waiting for the other targets to show it closed and idle
        PROVISIONING = "provisioning"  # the site's tooling is reinstalling it
        ARRIVING = "arriving"  # confirmed as installed, but not yet seen ready
        DONE = "done"
        CANCELLED = "cancelled"

    LEAVING = (Stage.DRAINING, Stage.CLOSING)
    IN_TRANSIT = (Stage.PROVISIONING, Stage.ARRIVING)
    OPEN = (*LEAVING, *IN_TRANSIT)

    node = models.ForeignKey(Node, models.CASCADE, related_name="moves")
    claim = models.OneToOneField(Claim, models.SET_NULL, null=True, related_name="move")
    source = models.ForeignKey(Pool, models.SET_NULL, null=True, related_name="departures")
    origin = models.ForeignKey(Target, models.SET_NULL, null=True, related_name="+")
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="arrivals")
    stage = models.CharField(max_length=12, choices=Stage, db_index=True)
    since = models.DateTimeField(default=timezone.now)
    reprovision = models.BooleanField(help_text="False if it already runs the new platform.")
    announced_at = models.DateTimeField(null=True, help_text="Moves announced together share one step.")
    seen_down = models.BooleanField(default=False, help_text="Once seen down, being up means it rebooted.")
    parked = models.JSONField(
        default=list, help_text="The sightings that it parked, in case it is cancelled."
    )

    def __str__(self) -> str:
        return f"move of {self.node}"


class Notice(models.Model):
    """Records that a reminder was sent to a pool's owners, so that it is not sent twice."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="notices")
    occasion = models.CharField(max_length=60)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pool", "occasion"], name="told_once")]
