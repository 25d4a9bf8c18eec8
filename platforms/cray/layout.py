"""The fields that a pool has on a Cray system, and the names that follow from them."""

from dataclasses import dataclass
from typing import Any

from rest_framework import serializers

from core.errors import Invalid
from core.specs import Spec, Values
from nodes.models import Pool
from platforms.cray.target import ADVANCED

NAMESPACE = "tenants"  # the only one that TAPMS watches
SLURM = "slurm"
CHILDREN = [SLURM, "user"]
DNS_LABEL = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?\Z"
TAPMS_ONLY = ("tapms_name", "tapms_object", "namespaces", "login_group")


class Label(serializers.RegexField):
    def __init__(self, label: str, help_text: str) -> None:
        super().__init__(
            r"^[A-Za-z0-9][A-Za-z0-9_.:-]*\Z",
            label=label,
            help_text=help_text,
            max_length=255,
            required=False,
            error_messages={"invalid": "Use letters, digits and _ . : -, starting with a letter or a digit."},
            style=ADVANCED,
        )

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(data).lower()  # as HSM does


def dns_label(**options: Any) -> serializers.RegexField:
    messages = {"invalid": "Use lower-case letters and digits."}
    return serializers.RegexField(DNS_LABEL, max_length=63, error_messages=messages, **options)


class CrayPoolSpec(Spec):
    login_count = serializers.IntegerField(
        label="Login nodes", min_value=0, max_value=10**6, required=False, help_text="Beside the count."
    )
    group = Label("HSM group", "Its label. By default it is made from the tenant's name.")
    login_group = Label("HSM group of login nodes", "With TAPMS, if they are to have a group of their own.")
    tapms_name = dns_label(
        label="TAPMS name",
        required=False,
        help_text="What follows vcluster-, if not the tenant's name.",
        style=ADVANCED,
    )
    namespaces = serializers.ListField(
        child=dns_label(),
        max_length=50,
        required=False,
        help_text="With TAPMS, the tenant's child namespaces. By default slurm and user.",
        style=ADVANCED,
    )
    tapms_object = dns_label(
        label="TAPMS object",
        required=False,
        help_text="For an adopted Tenant whose metadata.name is not its tenantname.",
        style=ADVANCED,
    )
    plain_group = serializers.BooleanField(
        required=False, help_text="Only an HSM group, although the system has TAPMS.", style=ADVANCED
    )

    def validate_namespaces(self, children: list[str]) -> list[str]:
        if not children:
            raise Invalid("TAPMS never finishes a tenant that has no child namespace. Give at least one.")
        return list(dict.fromkeys(children))

    def validate(self, values: Values) -> Values:
        if "nodes" in values:  # the list has the login nodes too
            values.pop("login_count", None)
        return super().validate(values)


@dataclass(frozen=True)
class Layout:
    """The names of what TAPMS makes for a pool."""

    name: str
    object_name: str
    children: list[str]
    labels: dict[str, str]  # the HSM group of each type of node

    @property
    def key(self) -> str:
        return f"{NAMESPACE}/{self.object_name}"

    @property
    def keycloak_group(self) -> str:
        return f"{self.name}-tenant-admin"

    @property
    def namespaces(self) -> list[str]:
        return [self.namespace(child) for child in self.children]

    def namespace(self, child: str) -> str:
        return f"{self.name}-{child}"


def layout_of(pool: Pool, spec: Values | None = None) -> Layout | None:
    """None for a plain HSM group. `spec` stands in for the pool's own."""
    spec, system = spec or pool.spec, pool.target.spec
    if "tapms" not in system or spec.get("plain_group"):
        return None
    short = spec.get("tapms_name") or spec.get("tenant") or spec["name"]
    name, label = f"{system['tapms_prefix']}-{short}", spec.get("group") or short
    labels = {"compute": label, "application": spec.get("login_group") or label}
    return Layout(name, spec.get("tapms_object") or name, spec.get("namespaces", CHILDREN), labels)


def plain_label(spec: Values) -> str:
    return spec.get("group") or "-".join(filter(None, (spec.get("tenant"), spec["name"])))
