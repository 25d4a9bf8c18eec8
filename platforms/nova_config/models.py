from functools import cached_property

from django.db import models

from core.models import Record
from platforms.nova_config.specs import DeploymentSpec
from sync.models import Resource, Target


class Deployment(Record):
    """One Helm release of Nova, with the values and labels built at the last approval.

    They are stored, not rebuilt at each render, so that discovery can never restart a compute pod.
    """

    record_ptr = models.OneToOneField(
        Record, models.CASCADE, parent_link=True, primary_key=True, related_name="as_nova_deployment"
    )
    revision = models.PositiveIntegerField(default=0, help_text="Counts the changes that need deploying.")
    keys = models.JSONField(default=dict, help_text="Our keys in the values file.")
    replaces = models.BooleanField(default=False, help_text="It may overwrite keys that others set.")
    by_command = models.BooleanField(default=False, help_text="The worker deploys this revision.")
    labels = models.JSONField(default=dict, help_text="Our label's value, by node name.")
    previous_labels = models.JSONField(default=dict, help_text="The same, until the revision is deployed.")
    awaited = models.JSONField(default=dict, help_text="Devices of unknown IOMMU group, by node name.")
    blocked = models.BooleanField(
        default=False, help_text="The values use an awaited device, so deploying waits."
    )
    served = models.JSONField(default=dict, help_text="How many devices each alias finds, by node name.")
    disturbed = models.JSONField(default=list, help_text="The ids of the nodes whose pods it restarts.")
    scheduler = models.JSONField(null=True, help_text="Its filters and isolation, where they are known.")

    @cached_property
    def targets(self) -> dict[str, Target]:
        """Its targets, by the spec field that names each."""
        names = {field: self.spec[field] for field in ("git", "kubernetes", "target") if field in self.spec}
        found = {target.name: target for target in Target.objects.filter(name__in=names.values())}
        return {field: found[name] for field, name in names.items()}

    @property
    def home(self) -> Target:
        """The target under which its steps are listed."""
        return next(iter(self.targets.values()))

    @property
    def node_source(self) -> Target | None:
        return self.targets.get("kubernetes") or self.targets.get("target")

    @property
    def file(self) -> Resource | None:
        git = self.targets.get("git")
        return (
            git.resources.filter(type="nova-values", key=DeploymentSpec.of(self).path).first()
            if git
            else None
        )

    def parts(self, kind: str) -> list[Record]:
        """Its aliases, profiles, host exceptions or scheduler, oldest first."""
        return list(self.used_by.filter(kind=kind, removed=False).order_by("pk"))
