from approvals.record_lists import Records
from core.listing import Column, Params, Row
from core.models import User
from platforms.nova_config import report
from platforms.nova_config.models import Deployment


class Deployments(Records):
    own_columns = (Column("stage", source=None), Column("revision", int), Column("commit", source=None))
    hidden = ("commit", "path")

    def __init__(self, kind_name: str) -> None:
        super().__init__(kind_name)
        self.page.title = "Nova settings"

    def complete(self, rows: list[Row], user: User, params: Params) -> None:
        super().complete(rows, user, params)
        deployments = Deployment.objects.in_bulk([row["id"] for row in rows])
        for row in rows:  # few rows: one deployment per cloud
            row.update(report.progress(deployments[row["id"]]))
