from django.db import models
from django.utils import timezone

from nodes.models import Claim, Node, Pool
from sync.models import Target


class Move(models.Model):
    """One node's way from another platform to the pool that has claimed it."""

    class Stage(models.TextChoices):
        DRAINING = "draining"  # the last pool is still on it
        CLOSING = "closing"  # it is being closed, and seen idle, on the other targets
        PROVISIONING = "provisioning"  # the site's tooling has it
        ARRIVING = "arriving"  # said to be provisioned, not yet seen ready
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
    reprovision = models.BooleanField(
        help_text="Otherwise it is up there already, and only closed elsewhere."
    )
    announced_at = models.DateTimeField(null=True, help_text="Moves announced together share one step.")
    seen_down = models.BooleanField(default=False, help_text="So seeing it up on the new target is news.")
    parked = models.JSONField(
        default=list, help_text="The sightings that it parked, in case it is cancelled."
    )

    def __str__(self) -> str:
        return f"move of {self.node}"


class Notice(models.Model):
    """Something that a pool's owners have been told, so that they are told once."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="notices")
    occasion = models.CharField(max_length=60)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pool", "occasion"], name="told_once")]
