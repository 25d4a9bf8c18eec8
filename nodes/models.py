from datetime import UTC, datetime
from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from core.hostlist import NUMBER
from core.models import Record
from sync.models import Target
from tenants.models import Tenant

FOREVER = datetime.max.replace(tzinfo=UTC)
HARDWARE = ("rack", "cpus", "cpu_model", "memory_gib", "gpus", "gpu_model")


class SortKey(models.CharField):
    """The name with its numbers padded, so that the database sorts worker2 before worker10."""

    def pre_save(self, model_instance: Any, add: bool) -> str:
        return NUMBER.sub(lambda number: number[0].zfill(8), model_instance.name)[: self.max_length]


class Node(models.Model):
    """One machine. Its name is not unique: two targets may each have a `worker1`."""

    name = models.CharField(max_length=253, db_index=True)
    sort_key = SortKey(max_length=300, db_index=True, editable=False)
    uuid = models.CharField("hardware UUID", max_length=64, blank=True, db_index=True)
    serial = models.CharField(max_length=100, blank=True, db_index=True)
    rack = models.CharField(max_length=100, blank=True)
    cpus = models.PositiveIntegerField("CPUs", default=0)
    cpu_model = models.CharField("CPU model", max_length=200, blank=True)
    memory_gib = models.PositiveIntegerField("memory (GiB)", default=0)
    gpus = models.PositiveIntegerField("GPUs", default=0)
    gpu_model = models.CharField("GPU model", max_length=200, blank=True)
    maintenance = models.CharField(max_length=200, blank=True, help_text="Why it must not be handed out.")
    spec = models.JSONField(null=True, help_text="Values that an admin has set, which outrank discovery.")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("node", args=[self.pk])


class Sighting(models.Model):
    """A node as one target knows it."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="sightings")
    target = models.ForeignKey(Target, models.CASCADE, related_name="sightings")
    name = models.CharField(max_length=253)
    role = models.CharField(max_length=100, blank=True)
    state = models.CharField(max_length=100, blank=True)
    healthy = models.BooleanField(default=True)
    reserved = models.CharField(max_length=300, blank=True, help_text="Why it is never offered.")
    offered = models.BooleanField(default=False)
    parked = models.BooleanField(default=False, help_text="It serves another platform, so it is closed here.")
    missing_since = models.DateTimeField(null=True, blank=True)
    labels = models.JSONField(default=dict, help_text="What a selector can match.")
    facts = models.JSONField(default=dict, help_text="What else its platform needs to know.")
    hardware = models.JSONField(default=dict, help_text="As this target reports it.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["target", "name"], name="one_sighting_a_name"),
            models.UniqueConstraint(fields=["node", "target"], name="one_name_a_target"),
        ]

    def __str__(self) -> str:
        return self.name


class NodeName(models.Model):
    """A node's name on a target, as given in its spec. The target may not have listed it yet."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="given_names")
    target_name = models.CharField(max_length=100, db_index=True)
    name = models.CharField(max_length=253)


class Pool(Record):
    """Nodes that one tenant, or the site, holds on one target."""

    record_ptr = models.OneToOneField(
        Record, models.CASCADE, parent_link=True, primary_key=True, related_name="as_pool"
    )
    target = models.ForeignKey(Target, models.PROTECT, related_name="pools")
    starts = models.DateTimeField(null=True, blank=True)
    ends = models.DateTimeField(null=True, blank=True)
    started = models.BooleanField(default=True, help_text="Nothing is written before it starts.")
    expired = models.BooleanField(default=False, help_text="Its end has come, and its nodes go back.")

    @property
    def until(self) -> datetime:
        return self.ends or FOREVER

    @property
    def identity(self) -> dict[str, str]:
        """The fields that identify this pool in a spec."""
        return {"kind": "pool"} | {name: self.spec[name] for name in ("tenant", "name") if name in self.spec}


class Claim(models.Model):
    """Ties a node to a pool. Ended claims are the record of who had what, and outlive their pools."""

    class State(models.TextChoices):
        BOOKED = "booked"  # the pool has not started, or the node has not been handed over yet
        HELD = "held"
        RELEASING = "releasing"  # being given back; the target still shows it in the pool
        ENDED = "ended"

    OCCUPYING = (State.HELD, State.RELEASING)
    WANTED = (State.BOOKED, State.HELD)

    node = models.ForeignKey(Node, models.CASCADE, related_name="claims")
    pool = models.ForeignKey(Pool, models.SET_NULL, null=True, related_name="claims")
    tenant = models.ForeignKey(Tenant, models.SET_NULL, null=True, blank=True, related_name="+")
    tenant_name = models.CharField(max_length=100, blank=True)
    state = models.CharField(max_length=10, choices=State, db_index=True)
    drain = models.BooleanField(default=False, help_text="It goes back only once its work has ended.")
    evict = models.BooleanField(default=False, help_text="An admin has approved ending the work on it.")
    # When the node was actually held. The booked period is the pool's `starts` and `ends`.
    starts = models.DateTimeField(default=timezone.now)
    ends = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["node"], condition=models.Q(state__in=["held", "releasing"]), name="one_holder_a_node"
            )
        ]
