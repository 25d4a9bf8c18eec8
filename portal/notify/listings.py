from datetime import datetime

from django.db.models import QuerySet

from approvals.record_lists import Records
from core.listing import Column, Filter, Listing
from core.models import User
from core.pages import Link, ListPage, admins
from portal.notify.models import Delivery


class Deliveries(Listing):
    name = "deliveries"
    columns = (
        Column("id", int),
        Column("at", datetime, "event__at"),
        Column("event", source="event__action"),
        Column("subject", source="event__subject"),
        Column("recipient"),
        Column("state"),
        Column("attempts", int),
        Column("result"),
        Column("next_attempt", datetime, "due_at"),
    )
    filters = (Filter("state", choices=Delivery.State.values), Filter("recipient"))
    searched = ("recipient", "event__subject", "result")
    ordering = "-id"
    page = ListPage(
        section="Site",
        who=admins,
        hidden=("next_attempt",),
        empty="Each email and webhook call is listed here, once email or a webhook is set up.",
        bulk=[Link("Send again", "resend")],
    )

    def visible(self, user: User) -> QuerySet:
        return Delivery.objects.all() if user.is_admin else Delivery.objects.none()


class Webhooks(Records):
    def __init__(self, kind_name: str) -> None:
        super().__init__(kind_name, section="Site")
        self.page.who, self.page.bulk = admins, []
        self.page.empty = "A webhook sends audit events, signed, to another system."
        self.page.buttons = [Link("Add a webhook", "new", args=(kind_name,))]
