"""The fields of a Cray target and of its pools."""

from collections.abc import Callable
from typing import Unpack
from urllib.parse import urlsplit

from core.errors import Invalid
from core.fields import (
    ADVANCED,
    Choice,
    Flag,
    Given,
    ListOf,
    Matching,
    Number,
    OptionalNumber,
    Text,
    TextOptions,
)
from core.specs import Values
from nodes.specs import PlatformSpec, PoolSpec
from platforms.cray import ranges
from platforms.cray.releases import RELEASES
from sync.specs import CredentialsFile
from tenants.records import Reference

DNS_LABEL = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?\Z"


class Ranges(Text):
    def __init__(self, parse: Callable[[str], list[range]], **options: Unpack[TextOptions]) -> None:
        super().__init__(parse, **options | {"max_length": 10_000, "required": False})

    def to_internal_value(self, data: Given) -> str:
        text = super().to_internal_value(",".join(map(str, data)) if isinstance(data, list) else data)
        return ",".join(ranges.parts(text))


def addresses(label: str, help_text: str, example: str) -> Ranges:
    return Ranges(ranges.parse_addresses, label=label, help_text=help_text, style={"placeholder": example})


def vnis(label: str, help_text: str, example: str) -> Ranges:
    return Ranges(ranges.parse_vnis, label=label, help_text=help_text, style={"placeholder": example})


def template_name(label: str, nodes: str) -> Matching:
    help_text = f"The session template that boots {nodes}, to fill in the commands of steps."
    return Matching(
        r"^\w[\w.-]*\Z", label=label, max_length=127, required=False, help_text=help_text, style=ADVANCED
    )


class HsmSpec(PlatformSpec):
    url = Text(label="URL", max_length=500, help_text="Such as https://api.example.org/apis/smd/hsm/v2.")
    credentials = CredentialsFile(
        required=False, help_text="A file with a token, or with Keycloak's client_id and client_secret."
    )
    ca_bundle = CredentialsFile(
        label="CA bundle", required=False, help_text="The system's own CA: platform-ca-certs.crt."
    )
    tapms = Reference(
        "target",
        ["kubernetes"],
        label="TAPMS cluster",
        required=False,
        help_text="Where the tenant operator runs. Without it, pools are plain HSM groups.",
    )
    csm = Choice(
        list(RELEASES),
        label="CSM release",
        required=False,
        help_text="Decides what is sent to the operators.",
    )
    tapms_prefix = Matching(
        r"^[a-z][a-z0-9]*-?\Z",
        "Give one word in lower case, such as vcluster.",
        label="TAPMS prefix",
        max_length=20,
        default="vcluster",
        help_text="What the system wants the names of tenants to start with.",
        style=ADVANCED,
    )
    login_subrole = Text(
        default="UAN", max_length=64, help_text="The HSM subrole of login nodes.", style=ADVANCED
    )
    vcs = Reference(
        "target",
        ["git"],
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
    slurm_vnis_each = Number(
        label="VNIs per cluster",
        default=1024,
        min_value=1,
        max_value=65535,
        help_text="The size of a block.",
        style=ADVANCED,
    )
    bos_template = template_name("BOS template", "compute nodes")
    bos_login_template = template_name("BOS template of login nodes", "login nodes")

    def validate_url(self, url: str) -> str:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or any(character in url for character in " ?#"):
            raise Invalid("Give the address of HSM's API, such as https://api.example.org/apis/smd/hsm/v2.")
        if "@" in parts.netloc:
            raise Invalid("Put the login in a credentials file, not in the address.")
        return url.rstrip("/")

    def validate_tapms_prefix(self, prefix: str) -> str:
        return prefix.removesuffix("-")

    def validate(self, values: Values) -> Values:
        if "tapms" in values and "csm" not in values:
            raise Invalid({"csm": ["With TAPMS, say which release the system runs."]})
        return super().validate(values)


class Label(Matching):
    def __init__(self, label: str, help_text: str) -> None:
        super().__init__(
            r"^[A-Za-z0-9][A-Za-z0-9_.:-]*\Z",
            "Use letters, digits and _ . : -, starting with a letter or a digit.",
            label=label,
            help_text=help_text,
            max_length=255,
            required=False,
            style=ADVANCED,
        )

    def to_internal_value(self, data: Given) -> str:
        return super().to_internal_value(data).lower()  # as HSM does


def dns_label(**options: Unpack[TextOptions]) -> Matching:
    return Matching(DNS_LABEL, "Use lower-case letters and digits.", **options | {"max_length": 63})


class CrayPoolSpec(PoolSpec):
    login_count = OptionalNumber(label="Login nodes", help_text="How many, in addition to the count.")
    group = Label("HSM group", "Its label. By default it is made from the tenant's name.")
    login_group = Label("HSM group of login nodes", "With TAPMS, if they are to have a group of their own.")
    tapms_name = dns_label(
        label="TAPMS name",
        required=False,
        help_text="What follows vcluster-, if not the tenant's name.",
        style=ADVANCED,
    )
    namespaces = ListOf(
        dns_label(),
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
    plain_group = Flag(
        required=False, help_text="Only an HSM group, although the system has TAPMS.", style=ADVANCED
    )

    admin_only = {"tapms_object", "plain_group"}

    def validate_namespaces(self, children: list[str]) -> list[str]:
        if not children:
            raise Invalid("TAPMS never finishes a tenant that has no child namespace. Give at least one.")
        return list(dict.fromkeys(children))

    def validate(self, values: Values) -> Values:
        if "nodes" in values:  # the list has the login nodes too
            values.pop("login_count", None)
        return super().validate(values)
