from urllib.parse import urlsplit

from rest_framework import serializers

from core.changes import Change, Draft
from core.errors import Invalid
from core.specs import Name, Spec
from sync.specs import CredentialsFile
from tenants.records import RecordKind


class WebhookSpec(Spec):
    name = Name()
    url = serializers.RegexField(r"^https?://[!-~]+\Z", label="URL", max_length=500)
    key = CredentialsFile(help_text="The file that holds the signing key: whsec_ and 32 bytes in base64.")
    events = serializers.ListField(
        child=serializers.RegexField(r"^[a-z_.-]*\*?\Z", max_length=40),
        default=["*"],
        max_length=100,
        help_text="Which audit events to send, such as request.* or target.failed.",
    )

    def validate_url(self, url: str) -> str:
        try:
            parts = urlsplit(url)
            if parts.hostname and parts.port != 0 and parts.username is None:
                return url
        except ValueError:
            pass
        raise Invalid("Give an address such as https://hooks.example.org/tenantry, with no user or password.")


class WebhookKind(RecordKind):
    """Sends audit events, signed, to another system."""

    name, plural = "webhook", "webhooks"
    spec = WebhookSpec
    listed_fields = ("url", "events")

    def saved(self, change: Change, draft: Draft) -> None:
        spec = change.record.spec
        draft.say(
            change, f"Every tenant's events that match {', '.join(spec['events'])} go to {spec['url']}."
        )
