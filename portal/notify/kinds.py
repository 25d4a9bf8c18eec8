from urllib.parse import urlsplit

from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import ListOf, Matching, Name
from core.models import Record
from core.specs import Spec
from sync.specs import CredentialsFile
from tenants.records import RecordKind


class WebhookSpec(Spec):
    name = Name()
    url = Matching(r"^https?://[!-~]+\Z", label="URL", max_length=500)
    key = CredentialsFile(help_text="The file that holds the signing key: whsec_ and 32 bytes in base64.")
    events = ListOf(
        Matching(r"^[a-z_.-]*\*?\Z", max_length=40),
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


class WebhookKind(RecordKind[Record]):
    """Sends audit events, signed, to another system."""

    name, plural = "webhook", "webhooks"
    spec = WebhookSpec
    listed_fields = ("url", "events")

    def saved(self, change: Change[Record], draft: Draft) -> None:
        spec = WebhookSpec.of(change.record)
        draft.say(change, f"Every tenant's events that match {', '.join(spec.events)} go to {spec.url}.")
