from typing import TypedDict

from approvals.record_lists import Records
from core.listing import Column, Params, Row
from core.models import Record, User
from platforms.openstack import placement


class Server(TypedDict):
    id: str
    name: str
    status: str
    host: str
    breaks_policy: bool


class ServerGroups(Records):
    own_columns = (
        Column("group_id", source=None),
        Column("policy_holds", bool, None),
        Column("servers", list[Server], None),
        Column("older_machines", list[str], None),
    )
    hidden = ("group_id", "servers", "older_machines")

    def complete(self, rows: list[Row], user: User, params: Params) -> None:
        super().complete(rows, user, params)
        described = placement.describe(Record.objects.filter(pk__in=[row["id"] for row in rows]), user)
        for row in rows:
            row.update(described.get(row["id"], {}))
