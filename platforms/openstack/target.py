"""A cloud as a target: its options, and how tenants' members map to its accounts."""

from typing import Unpack

from core.errors import Invalid
from core.fields import ADVANCED, Choice, Given, Text, TextOptions
from core.specs import Spec
from nodes.specs import PlatformSpec
from sync.models import Target
from sync.specs import CredentialsFile

ISOLATION_FILTER = "AggregateMultiTenancyIsolation"
ISOLATION_OPTION = "limit_tenants_to_placement_aggregate"
DECLARABLE = {
    "both": f"{ISOLATION_FILTER} and {ISOLATION_OPTION}",
    "filter": ISOLATION_FILTER,
    "placement": ISOLATION_OPTION,
    "none": "Neither",
}
DEFAULT_ROLES = {"owner": "member", "member": "member", "viewer": "reader"}


class Pattern(Text):
    """A name with placeholders, each of which must appear."""

    def __init__(self, *placeholders: str, **options: Unpack[TextOptions]) -> None:
        super().__init__(**options | {"max_length": 100, "style": ADVANCED})
        self.placeholders = placeholders

    def to_internal_value(self, data: Given) -> str:
        rest = pattern = super().to_internal_value(data)
        for placeholder in self.placeholders:
            rest = rest.replace(placeholder, "")
        if not all(placeholder in pattern for placeholder in self.placeholders) or set(rest) & set("{}:"):
            raise Invalid(f"Use {' and '.join(self.placeholders)}, and no other braces or colons.")
        return pattern


class RolesSpec(Spec):
    owner = Text(max_length=255, required=False)
    member = Text(max_length=255, required=False)
    viewer = Text(max_length=255, required=False)

    def validate(self, roles: dict[str, str]) -> dict[str, str]:
        if "admin" in map(str.lower, roles.values()):
            raise Invalid("The admin role on one project gives power over the whole cloud.")
        return roles


class OpenStackSpec(PlatformSpec):
    credentials = CredentialsFile(help_text="A clouds.yaml in the credentials folder.")
    cloud = Text(
        max_length=100, required=False, allow_blank=True, help_text="Which cloud, if the file has several."
    )
    isolation = Choice(
        list(DECLARABLE.items()),
        required=False,
        allow_blank=True,
        help_text="What the scheduler has switched on, if you set that outside Tenantry.",
    )
    domain = Text(
        max_length=64, default="Default", help_text="The domain of tenants' projects.", style=ADVANCED
    )
    user_domain = Text(
        max_length=64, default="Default", help_text="The domain of members' accounts.", style=ADVANCED
    )
    users = Pattern("{user}", default="{user}", help_text="A member's account, such as {user}@example.org.")
    groups = Pattern(
        "{tenant}",
        "{role}",
        required=False,
        allow_blank=True,
        help_text="Give roles to Keystone groups instead, such as {tenant}-{role}s.",
    )
    roles = RolesSpec(
        required=False, help_text="Keystone roles. Default: member (viewers: reader).", style=ADVANCED
    )


def roles(target: Target) -> dict[str, str]:
    """The Keystone role for each tenant role."""
    return DEFAULT_ROLES | target.spec.get("roles", {})
