"""The list of a kind's records, which serves its page, its API routes and its export."""

from datetime import datetime
from functools import partial

from django.db.models import QuerySet

from approvals.forms import may_ask_for
from approvals.openapi import StoredSpec
from core.kinds import Owner
from core.listing import Column, Filter, Listing, Params, Row
from core.models import User
from core.pages import Link, ListPage, approvers, everyone
from core.templatetags.ui import phrase
from sync import status
from sync.models import Status
from tenants import access, quotas
from tenants.listings import TENANT_COLUMN, TENANT_FILTER
from tenants.records import record_kind


class Records(Listing):
    """Subclass it to add columns or filters for a kind."""

    searched = ("key",)
    ordering = "name"
    own_columns: tuple[Column, ...] = ()
    own_filters: tuple[Filter, ...] = ()
    hidden: tuple[str, ...] = ()  # further columns that the page leaves out

    def __init__(self, kind_name: str, *, section: str | None = "") -> None:
        """By default, the navigation section depends on whether the site or tenants own the records."""
        kind = self.kind = record_kind(kind_name)
        self.name = kind.plural
        fields = self.kind.spec().fields
        self.columns = (
            Column("id", int),
            Column("name"),
            *([TENANT_COLUMN] if "tenant" in fields else []),
            *(Column(name, StoredSpec(kind_name, name), None) for name in self.kind.listed_fields),
            *self.own_columns,
            Column("status"),
            Column("removed", bool),
            Column("updated_at", datetime),
            Column("spec", StoredSpec(kind_name)),
        )
        by_tenant = [TENANT_FILTER] if "tenant" in fields else []
        self.filters = (
            Filter("name"),
            *by_tenant,
            Filter("status", choices=Status.values),
            *self.own_filters,
        )
        of_site, askers = kind.owner is Owner.SITE, partial(may_ask_for, kind)
        self.page = ListPage(
            section=("Fleet" if of_site else "Tenancy") if section == "" else section,
            who=approvers if of_site else everyone,
            order=kind.order,
            hidden=("spec", "removed", *self.hidden),
            row_route="record",
            empty=type(kind).__doc__ or "",
            buttons=[Link(f"New {phrase(kind.name)}", "new", args=(kind.name,), who=askers)],
            bulk=[Link("Hold", "hold-records", who=approvers), Link("Remove", "remove", who=askers)],
        )

    def visible(self, user: User) -> QuerySet:
        records = self.kind.records().annotate(status=status.of_record())
        return records if self.kind.public_fields is not None else access.visible(user, records)

    def complete(self, rows: list[Row], user: User, params: Params) -> None:
        for row in rows:
            if self.kind.public_fields is not None and not user.is_approver:
                row["spec"] = {
                    name: value for name, value in row["spec"].items() if name in self.kind.public_fields
                }
            row.update({name: row["spec"].get(name) for name in self.kind.listed_fields})


class Tenants(Records):
    own_columns = (Column("usage", dict[str, int], None),)

    def complete(self, rows: list[Row], user: User, params: Params) -> None:
        super().complete(rows, user, params)
        used = quotas.usage([row["id"] for row in rows])
        for row in rows:
            row["usage"] = {name: used[row["id"]][name] for name in quotas.LIMITS}


class Rules(Records):
    def __init__(self, kind_name: str) -> None:
        super().__init__(kind_name, section="Site")
        self.page.empty = "With no rules, each request needs one approver."
