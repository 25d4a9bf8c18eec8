"""A cloud as a target: its options, and how tenants' members map to its accounts."""

from typing import Any

from rest_framework import serializers

from core.errors import Invalid
from core.specs import ADVANCED, Spec
from nodes.specs import PlatformSpec
from platforms.openstack import isolation
from sync.models import Target
from sync.specs import CredentialsFile

DEFAULT_ROLES = {"owner": "member", "member": "member", "viewer": "reader"}


class Pattern(serializers.CharField):
    """A name with placeholders, each of which must appear."""

    def __init__(self, *placeholders: str, **kwargs: Any) -> None:
        super().__init__(max_length=100, style=ADVANCED, **kwargs)
        self.placeholders = placeholders

    def to_internal_value(self, data: Any) -> str:
        rest = pattern = super().to_internal_value(data)
        for placeholder in self.placeholders:
            rest = rest.replace(placeholder, "")
        if not all(placeholder in pattern for placeholder in self.placeholders) or set(rest) & set("{}:"):
            raise Invalid(f"Use {' and '.join(self.placeholders)}, and no other braces or colons.")
        return pattern


class RolesSpec(Spec):
    owner = serializers.CharField(max_length=255, required=False)
    member = serializers.CharField(max_length=255, required=False)
    viewer = serializers.CharField(max_length=255, required=False)

    def validate(self, roles: dict[str, str]) -> dict[str, str]:
        if "admin" in map(str.lower, roles.values()):
            raise Invalid("The admin role on one project gives power over the whole cloud.")
        return roles


class OpenStackSpec(PlatformSpec):
    credentials = CredentialsFile(help_text="A clouds.yaml in the credentials folder.")
    cloud = serializers.CharField(
        max_length=100, required=False, allow_blank=True, help_text="Which cloud, if the file has several."
    )
    isolation = serializers.ChoiceField(
        list(isolation.DECLARABLE.items()),
        required=False,
        allow_blank=True,
        help_text="What the scheduler has switched on, if you set that outside Tenantry.",
    )
    domain = serializers.CharField(
        max_length=64, default="Default", help_text="The domain of tenants' projects.", style=ADVANCED
    )
    user_domain = serializers.CharField(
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
        required=False, help_text="The role that each gets: member, or for a viewer reader.", style=ADVANCED
    )


def roles(target: Target) -> dict[str, str]:
    """By role in a tenant, the role in its project."""
    return DEFAULT_ROLES | target.spec.get("roles", {})
