"""Fields that Slurm's specs share, and those that Slurm adds to a Cray target."""

from collections.abc import Callable
from typing import Any

from rest_framework import serializers

from core.errors import Invalid
from core.specs import Spec, Values
from platforms.cray.slurm import ranges, values
from platforms.cray.target import ADVANCED
from tenants.records import Reference


class Ranges(serializers.CharField):
    def __init__(self, parse: Callable[[str], list[range]], **options: Any) -> None:
        super().__init__(max_length=10_000, required=False, **options)
        self.parse = parse

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(",".join(map(str, data)) if isinstance(data, list) else data)
        try:
            self.parse(text)
        except ValueError as error:
            raise Invalid(str(error)) from error
        return ",".join(ranges.parts(text))


class Settings(serializers.DictField):
    """Nested as in the manifest, or under dotted paths. It is stored under dotted paths."""

    def __init__(self, help_text: str, **options: Any) -> None:
        child = serializers.JSONField(allow_null=True, style={"rows": 1})
        super().__init__(child=child, required=False, help_text=help_text, **options)

    def to_internal_value(self, data: Any) -> Values:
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


def addresses(label: str, help_text: str, example: str) -> Ranges:
    return Ranges(ranges.parse_addresses, label=label, help_text=help_text, style={"placeholder": example})


def vnis(label: str, help_text: str, example: str) -> Ranges:
    return Ranges(ranges.parse_vnis, label=label, help_text=help_text, style={"placeholder": example})


def template_name(label: str, nodes: str) -> serializers.RegexField:
    help_text = f"The session template that boots {nodes}, to fill in the commands of steps."
    return serializers.RegexField(
        r"^\w[\w.-]*\Z", label=label, max_length=127, required=False, help_text=help_text, style=ADVANCED
    )


class SlurmSystemSpec(Spec):
    vcs = Reference(
        "target",
        where={"type": ["git"]},
        label="VCS",
        required=False,
        help_text="The branch of slurm-config-management (from CSM 1.6, uss-config-management) to commit to.",
    )
    slurm_addresses = addresses(
        "Addresses for Slurm clusters",
        "On the high-speed network. Each cluster takes four.",
        "10.253.124.104-10.253.124.199",
    )
    slurm_excluded = addresses(
        "Addresses of the system's own Slurm", "And any others not to give out.", "10.253.124.100/30"
    )
    slurm_vnis = vnis("VNIs for Slurm clusters", "With Slingshot, each takes a block.", "32768-65535")
    slurm_excluded_vnis = vnis("VNIs of the system's own Slurm", "From its slurm.conf.", "1025-32767")
    slurm_vnis_each = serializers.IntegerField(
        label="VNIs a cluster",
        default=1024,
        min_value=1,
        max_value=65535,
        help_text="The size of a block.",
        style=ADVANCED,
    )
    bos_template = template_name("BOS template", "compute nodes")
    bos_login_template = template_name("BOS template of login nodes", "login nodes")
