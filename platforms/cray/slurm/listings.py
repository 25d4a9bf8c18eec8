from approvals.record_lists import Records
from core.listing import Column, Params, Row
from core.models import User
from platforms.cray.ranges import format_vnis
from platforms.cray.slurm.models import Allotment


class Clusters(Records):
    own_columns = (Column("addresses", list[str], None), Column("vnis", source=None))

    def complete(self, rows: list[Row], user: User, params: Params) -> None:
        super().complete(rows, user, params)
        allotted = Allotment.objects.filter(cluster__in=[row["id"] for row in rows])
        addresses, blocks = allotted.addresses(), allotted.blocks()
        for row in rows:
            row.update(addresses=addresses[row["id"]], vnis=format_vnis(blocks.get(row["id"])))
