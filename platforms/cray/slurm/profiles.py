"""Slurm profiles: named sets of settings, which admins maintain and clusters use."""

from django.db.models import Max

from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import ListOf, Name, Text
from core.models import Record
from core.specs import Spec
from core.text import counted
from platforms.cray.slurm import values
from platforms.cray.slurm.models import Revision
from platforms.cray.slurm.specs import Settings
from tenants.records import RecordKind

DEFAULT = "default"  # the profile that a new cluster gets when it names none
OVERRIDABLE = ["pxc.data.storage", "pxc.backup.data.storage", "pxc.backup.schedule", "pxc.backup.keep"]


class ProfileSpec(Spec):
    name = Name(help_text=f"A profile named {DEFAULT} is for new clusters that name none.")
    description = Text(max_length=200, required=False, allow_blank=True, help_text="What it is for.")
    settings = Settings(
        help_text="What differs from HPE's documented values, such as slurmctld.image. Empty leaves one out."
    )
    overridable = ListOf(
        Text(max_length=100),
        max_length=200,
        default=OVERRIDABLE,
        help_text="Settings that a request may override, or whole branches such as pxc.backup.",
    )

    def validate_overridable(self, prefixes: list[str]) -> list[str]:
        for prefix in prefixes:
            if not any(values.covers([prefix], path) for path in values.CHECKS):
                raise Invalid(f"There is no setting {prefix}.")
        return prefixes


def latest(profile: Record) -> int:
    return profile.revisions.aggregate(number=Max("number"))["number"] or 0


class ProfileKind(RecordKind[Record]):
    """Images, probes, database, storage, backup and proxy settings that Slurm clusters can pick."""

    name, plural = "slurm-profile", "slurm-profiles"
    spec = ProfileSpec
    order = 30
    public_fields = ("name", "description", "settings", "overridable")
    listed_fields = ("description",)

    def saved(self, change: Change[Record], draft: Draft) -> None:
        profile = change.record
        if change.before and not change.alters("settings"):
            return
        number = latest(profile) + 1
        Revision.objects.create(profile=profile, number=number, settings=ProfileSpec.of(profile).settings)
        if users := profile.used_by.count():
            behind = counted(users, "cluster")
            draft.say(
                change,
                f"This is revision {number}. Nothing restarts: each of {behind} upgrades by a request.",
            )
