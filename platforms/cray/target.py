"""A Cray system: its Hardware State Manager and, where it has one, its tenant operator."""

import zlib
from urllib.parse import urlsplit

from rest_framework import serializers

from core.changes import Change, Draft
from core.errors import Invalid
from core.specs import Spec, Values
from nodes.inventory import identifier
from platforms.cray.client.hsm import Hsm
from platforms.cray.releases import RELEASES
from sync.kinds import CredentialsFile
from sync.models import Target
from sync.types import TargetType, target_type
from tenants.records import Reference

ADVANCED = {"advanced": True}
WITNESSES = 5


class HsmSpec(Spec):
    url = serializers.CharField(
        label="URL", max_length=500, help_text="Such as https://api.example.org/apis/smd/hsm/v2."
    )
    credentials = CredentialsFile(
        required=False, help_text="A file with a token, or with Keycloak's client_id and client_secret."
    )
    ca_bundle = CredentialsFile(
        label="CA bundle", required=False, help_text="The system's own CA: platform-ca-certs.crt."
    )
    tapms = Reference(
        "target",
        where={"type": ["kubernetes"]},
        label="TAPMS cluster",
        required=False,
        help_text="Where the tenant operator runs. Without it, pools are plain HSM groups.",
    )
    csm = serializers.ChoiceField(
        list(RELEASES),
        label="CSM release",
        required=False,
        help_text="Decides what is sent to the operators.",
    )
    tapms_prefix = serializers.RegexField(
        r"^[a-z][a-z0-9]*-?\Z",
        label="TAPMS prefix",
        max_length=20,
        default="vcluster",
        help_text="What the system wants the names of tenants to start with.",
        error_messages={"invalid": "Give one word in lower case, such as vcluster."},
        style=ADVANCED,
    )
    login_subrole = serializers.CharField(
        default="UAN", max_length=64, help_text="The HSM subrole of login nodes.", style=ADVANCED
    )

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


@target_type
class HsmTarget(TargetType):
    name, spec = "hsm", HsmSpec

    def connect(self, target: Target) -> Hsm:
        return Hsm(target.spec["url"], target.credential(), target.credential("ca_bundle"))

    def check(self, target: Target, client: Hsm) -> None:
        client.check()

    def identity(self, client: Hsm) -> str:
        """HSM has no id of its own, so a few nodes from all over the system stand for it."""
        marks = _fingerprints(client.serials())
        return " ".join(marks[:: len(marks) // WITNESSES + 1])

    def recognises(self, client: Hsm, known: str) -> bool:
        """One is enough: blades get replaced."""
        xnames = [mark.partition("=")[0] for mark in known.split()]
        return not set(known.split()).isdisjoint(_fingerprints(client.serials(xnames)))

    def review(self, change: Change, draft: Draft) -> None:
        target, spec = change.record, change.record.spec
        if target.pools.exists() and (moved := list(filter(change.alters, ("tapms", "tapms_prefix")))):
            raise Invalid({name: ["This can't change while the target has pools."] for name in moved})
        others = Target.objects.filter(type=self.name, removed=False).exclude(pk=target.pk)
        if "tapms" in spec and (rival := others.filter(spec__tapms=spec["tapms"]).first()):
            raise Invalid({"tapms": [f"That cluster manages the system {rival.name}."]})
        if spec.get("credentials") and spec["url"].lower().startswith("http:"):
            draft.warn(change, f"{change.key} is reached without TLS, so its token travels in the clear.")


def _fingerprints(serials: dict[str, str]) -> list[str]:
    known = sorted((xname, serial) for xname, serial in serials.items() if identifier(serial))
    return [f"{xname}={zlib.crc32(serial.encode()):x}" for xname, serial in known]


def linked(target: Target, field: str) -> Target:
    """The target that a field of this one's spec names."""
    return Target.objects.get(name=target.spec[field])
