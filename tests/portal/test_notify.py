"""Email through a real SMTP server, and webhooks to a receiver that the test starts."""

import email.policy
from datetime import timedelta
from ipaddress import ip_network

import pytest
from aiosmtpd.controller import Controller
from django.utils import timezone
from standardwebhooks import Webhook

from approvals import actions
from core.errors import Forbidden, Invalid
from core.models import User
from portal.notify import addresses, outbox
from portal.notify.models import Delivery
from sandbox.processes import free_port
from tests.fixtures.webhook import KEY

MORE = {"kind": "tenant", "name": "blue", "quota": {"nodes": 9}}


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr(outbox, "SETTLING", timedelta(0))


def flush():
    """Announce what is new, and try each queued delivery once, as if its time had come."""
    outbox.announce()
    Delivery.objects.filter(state="queued").update(due_at=timezone.now())
    for webhook_id in set(outbox.due().values_list("webhook", flat=True)):
        outbox.deliver(webhook_id)


@pytest.fixture
def receiver(site, settings, webhook_server):
    settings.WEBHOOK_ALLOWED_NETWORKS = [ip_network("127.0.0.1")]
    url = f"http://localhost:{webhook_server.server_port}/hook?site=1"
    key = site.credential("hook.key", f"{KEY}\n")
    site.add_tenants()
    flush()
    site.apply({"kind": "webhook", "name": "desk", "url": url, "key": key, "events": ["request.rej*"]})
    actions.reject(site.file(MORE, by="blue-lead"), "Not now", actor=site.user("approver"))
    return webhook_server


def test_a_webhook_is_signed_and_retried_under_one_id(site, receiver):
    receiver.status = 503
    flush()
    assert Delivery.objects.get().due_at > timezone.now()
    receiver.status = 204
    flush()
    flush()
    (_, first, _), (path, headers, body) = receiver.calls
    assert (path, headers["Host"]) == ("/hook?site=1", f"localhost:{receiver.server_port}")
    assert headers["webhook-id"] == first["webhook-id"]
    payload = Webhook(KEY).verify(body, dict(headers))
    assert (payload["type"], payload["data"]["tenant"]) == ("request.rejected", "blue")
    [row] = site.api("admin").get("/api/v1/deliveries/").json()["results"]
    assert (row["state"], row["attempts"], row["result"]) == ("sent", 2, "It answered 204.")
    assert site.api("blue-lead").get("/api/v1/deliveries/").json()["count"] == 0


@pytest.mark.parametrize(("status", "calls"), [(500, 8), (410, 1), (307, 1)])
def test_retries_end_and_redirects_are_not_followed(site, receiver, status, calls):
    receiver.status = status
    for _ in range(10):
        flush()
    delivery = Delivery.objects.get()
    assert (len(receiver.calls), delivery.state) == (calls, "failed")
    receiver.status = 200
    site.api("admin").post(f"/api/v1/deliveries/{delivery.pk}/resend/")
    flush()
    assert Delivery.objects.get().state == "sent"


def test_loopback_is_not_reached_unless_listed(receiver, settings):
    settings.WEBHOOK_ALLOWED_NETWORKS = []
    flush()
    assert not receiver.calls
    assert "TENANTRY_WEBHOOK_ALLOW" in Delivery.objects.get(state="failed").result


def test_a_bad_key_is_named_but_not_shown(site, receiver):
    site.credential("hook.key", "not-a-key")
    flush()
    assert not receiver.calls
    assert Delivery.objects.get().result.startswith("credentials/hook.key must hold")


def test_the_address_check_alone():
    refused = "127.0.0.2 0.0.0.0 169.254.1.1 224.0.0.1 :: ::1 fe80::1%1 ::ffff:127.0.0.1 64:ff9b::7f00:1"
    assert not list(filter(addresses.is_allowed, refused.split()))
    assert all(map(addresses.is_allowed, ["10.1.2.3", "192.0.2.7", "fd12::1", "::ffff:10.1.2.3"]))


def test_only_admins_ask_for_webhooks_and_urls_hold_no_password(site):
    hook = {"kind": "webhook", "name": "desk", "url": "https://example.org/", "key": "hook.key"}
    with pytest.raises((Forbidden, Invalid), match="admin"):
        site.file(hook, by="approver")
    with pytest.raises(Invalid, match="no user or password"):
        site.file(hook | {"url": "https://me:secret@example.org/"})


class Mailbox:
    def __init__(self):
        self.messages, self.answer = [], "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.answer == "250 OK":
            self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.answer

    def take(self):
        flush()
        taken, self.messages = self.messages, []
        return {message["To"].partition("@")[0]: message for message in taken}


@pytest.fixture
def mailbox(site, settings):
    site.add_tenants()
    for name in ("admin", "approver", "blue-lead", "blue-dev", "red-lead"):
        User.objects.filter(pk=site.user(name).pk).update(email=f"{name}@example.org")
    flush()
    server = Controller(Mailbox(), hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
    server.start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT, settings.SENDS_EMAIL = "127.0.0.1", server.port, True
    settings.SITE_URL = "https://tenantry.example.org"
    yield server.handler
    server.stop()


def test_email_goes_to_those_who_must_act_or_are_waiting(site, mailbox):
    request = actions.file([MORE], "More\nBcc: outsider@example.org", actor=site.user("blue-lead"))
    mail = mailbox.take()
    assert mail.keys() == {"admin", "approver"}
    assert mail["approver"]["Subject"] == f"[Tenantry] Request {request.pk} needs a decision"
    assert "> Bcc: outsider@example.org" in mail["approver"].get_content()
    assert f"https://tenantry.example.org/requests/{request.pk}/" in mail["approver"].get_content()

    actions.comment(request, "Why?", actor=site.user("approver"))
    assert mailbox.take().keys() == {"blue-lead"}
    actions.comment(request, "A deadline.", actor=site.user("blue-lead"))
    assert mailbox.take().keys() == {"approver"}

    mailbox.answer = "451 Try later"
    site.until(site.approve(request))
    assert not mailbox.take()
    mailbox.answer = "250 OK"
    [(name, message)] = mailbox.take().items()
    assert (name, message["Subject"]) == (
        "blue-lead",
        f"[Tenantry] Request {request.pk} is live (and 1 more)",
    )
    assert not mailbox.take()
