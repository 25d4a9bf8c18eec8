"""A Slurm cluster's spec, and the fields that other specs share with it."""

from typing import Unpack

from rest_framework import serializers

from core.errors import Invalid
from core.fields import (
    ADVANCED,
    Flag,
    Given,
    ListOf,
    MapOf,
    Name,
    OptionalNumber,
    Options,
    Typed,
)
from core.specs import Spec, Values
from platforms.cray import ranges
from platforms.cray.slurm import values
from platforms.cray.specs import Ranges
from tenants.records import Reference

ADDRESS_FIELDS = ("slurmctld.ip", "slurmctld.backupIP", "slurmdbd.ip", "slurmdbd.backupIP")
LONGEST_NAME = 14  # the operator adds "-slurmdb", and that may have 22 characters


class Setting(Typed[Given], serializers.JSONField):
    """Text, a number, a flag or a list."""


class Settings(MapOf[Given]):
    """Nested as in the manifest, or under dotted paths. It is stored under dotted paths."""

    def __init__(self, **options: Unpack[Options]) -> None:
        child = Setting(allow_null=True, style={"rows": 1})
        super().__init__(child, **options | {"required": False})

    def to_internal_value(self, data: Given) -> Values:
        if not isinstance(data, dict):
            raise Invalid("Give settings and their values, such as {pxc.data.storage: 50Gi}.")
        settings, errors = {}, {}
        for path, value in values.flattened(data).items():
            try:
                settings[path] = values.cleaned(path, value)
            except ValueError as error:
                errors[path] = [str(error)]
        if errors:
            raise Invalid(errors)
        return settings


class Address(Typed[str], serializers.IPAddressField):
    empty = str


class ClusterSpec(Spec):
    tenant = Reference("tenant")
    name = Name(
        max_length=LONGEST_NAME, help_text=f"Slurm's name for it, of at most {LONGEST_NAME} characters."
    )
    pool = Reference("pool", help_text="Its nodes: a pool on a Cray system with TAPMS.")
    profile = Reference("slurm-profile", required=False, help_text="Images, storage and other settings.")
    revision = OptionalNumber(
        min_value=1,
        help_text="The profile's revision. A new cluster gets the latest, and keeps it.",
        style=ADVANCED,
    )
    settings = Settings(
        help_text="Overrides that the profile allows, such as pxc.data.storage.", style=ADVANCED
    )
    addresses = ListOf(
        Address(protocol="IPv4"),
        required=False,
        help_text="Fixed addresses for slurmctld, its backup, slurmdbd, its backup.",
        style=ADVANCED,
    )
    vnis = Ranges(ranges.parse_vnis, label="VNIs", help_text="A fixed block of VNIs.", style=ADVANCED)
    set_up_by_hand = Flag(
        required=False, help_text="Commit no Ansible variables, and list no first steps.", style=ADVANCED
    )
    adopt = Flag(required=False, help_text="Take over a SlurmCluster that exists already.", style=ADVANCED)

    admin_only = {"adopt", "addresses", "vnis", "set_up_by_hand"}

    def validate_addresses(self, addresses: list[str]) -> list[str]:
        if not len(set(addresses)) == len(addresses) == len(ADDRESS_FIELDS):
            raise Invalid("Give four different addresses.")
        return addresses

    def validate_vnis(self, vnis: str) -> str:
        if len(ranges.parts(vnis)) != 1:
            raise Invalid("Give one range.")
        return vnis
