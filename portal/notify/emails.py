"""Plain-text email. A person's queued events go in one message, so that an outage doesn't flood them."""

import smtplib

from django.conf import settings
from django.core.mail import EmailMessage
from django.urls import reverse

from approvals.models import Request
from core.models import Event
from portal.notify.audience import MAILED
from portal.notify.models import Undelivered


def send(address: str, events: list[Event]) -> str:
    more = f" (and {len(events) - 1} more)" if len(events) > 1 else ""
    body = "\n\n".join(map(_paragraph, events))
    subject = f"[Tenantry] {_headline(events[-1])}{more}"
    try:
        EmailMessage(subject, body, to=[address], headers={"Auto-Submitted": "auto-generated"}).send()
    except smtplib.SMTPRecipientsRefused as error:
        [(code, _)] = error.recipients.values()
        raise Undelivered(f"The mail server refused the address with {code}.", final=code >= 500) from error
    except OSError as error:
        raise Undelivered(f"The mail server did not take it: {error}") from error
    except ValueError as error:
        raise Undelivered("That is not an email address.", final=True) from error
    return "The mail server took it."


def _headline(event: Event) -> str:
    subject = " ".join(event.subject.split())
    return f"{subject[:1].upper()}{subject[1:]} {MAILED[event.action][0]}"


def _paragraph(event: Event) -> str:
    lines = [f"{_headline(event)}."]
    path = event.detail.get("url") or reverse("steps" if event.action == "step.opened" else "home")
    if event.action.startswith("request."):
        path = Request(pk=event.request_id).get_absolute_url()
        lines += Request.objects.filter(pk=event.request_id or 0).values_list("summary", flat=True)
    if event.message:  # quoted, so that what a person typed can't pass for our own words
        lines += [f"{event.actor} wrote:"] if event.actor else []
        lines += [f"> {line}" for line in event.message.splitlines()]
    return "\n".join([*lines, settings.SITE_URL + path if settings.SITE_URL else ""]).rstrip()
