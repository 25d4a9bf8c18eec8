from collections import defaultdict
from functools import cached_property
from ipaddress import IPv4Address

from django.db import models
from django.db.models import Max, Min

from core.models import Record
from nodes.models import Pool
from platforms.cray.layout import SLURM, Layout, layout_of
from platforms.cray.ranges import format_vnis
from platforms.cray.releases import RELEASES, Release
from platforms.cray.slurm.specs import ClusterSpec
from platforms.cray.slurm.values import Values, overlaid
from platforms.cray.specs import HsmSpec
from sync.models import Target


class Revision(models.Model):
    """One version of a profile's settings. Clusters name the revision that they were approved with."""

    profile = models.ForeignKey(Record, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    settings = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["profile", "number"], name="one_revision_a_number")]


class Cluster(Record):
    """A tenant's own Slurm, on one of its pools."""

    record_ptr = models.OneToOneField(
        Record, models.CASCADE, parent_link=True, primary_key=True, related_name="as_slurm_cluster"
    )
    pool = models.OneToOneField(Pool, models.PROTECT, related_name="slurm_cluster")
    base = models.JSONField(help_text="Defaults and profile as approved; later changes do not apply.")
    first_turn = models.PositiveIntegerField(help_text="The pool's turnover when Slurm was first configured.")

    @cached_property
    def layout(self) -> Layout:
        layout = layout_of(self.pool)
        assert layout is not None
        return layout

    @property
    def namespace(self) -> str:
        return self.layout.namespace(SLURM)

    @property
    def release(self) -> Release:
        return RELEASES[HsmSpec.of(self.pool.target).csm]

    @property
    def is_set_up_here(self) -> bool:
        return not ClusterSpec.of(self).set_up_by_hand

    @property
    def settings(self) -> Values:
        return overlaid(self.base, ClusterSpec.of(self).settings)

    @property
    def addresses(self) -> list[str]:
        """The addresses of the controller, its backup, the database daemon and its backup."""
        return Allotment.objects.filter(cluster=self).addresses()[self.pk]

    @property
    def vnis(self) -> str:
        return format_vnis(Allotment.objects.filter(cluster=self).blocks().get(self.pk))


class Allotments(models.QuerySet["Allotment"]):
    def addresses(self) -> dict[int, list[str]]:
        """By cluster, in the order in which they were given."""
        found = defaultdict(list)
        for pk, number in (
            self.filter(sort=Allotment.Sort.ADDRESS).order_by("pk").values_list("cluster", "number")
        ):
            found[pk].append(str(IPv4Address(number)))
        return found

    def blocks(self) -> dict[int, range]:
        """Each cluster's VNIs."""
        ends = (
            self.filter(sort=Allotment.Sort.VNI).values_list("cluster").annotate(Min("number"), Max("number"))
        )
        return {pk: range(low, high + 1) for pk, low, high in ends}


class Allotment(models.Model):
    """One address or one VNI that a cluster has. The row goes only when the cluster's record does."""

    class Sort(models.TextChoices):
        ADDRESS = "address"
        VNI = "vni"

    target = models.ForeignKey(Target, models.CASCADE, related_name="+")
    sort = models.CharField(max_length=8, choices=Sort)
    number = models.PositiveBigIntegerField()
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")

    objects = Allotments.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["target", "sort", "number"], name="one_cluster_a_number")
        ]
