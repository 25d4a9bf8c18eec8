from django.db.models import Case, CharField, Q, QuerySet, Value, When
from django.utils import timezone

from approvals.models import Request
from core import audit
from core.models import Record
from sync.hooks import EngineHooks
from sync.models import Status
from sync.status import UNSETTLED, records_with


def _status() -> Case:
    """The worst status of a request's records, once it is approved."""
    links = Request.records.through.objects

    def of(records: QuerySet, status: Status) -> When:
        return When(pk__in=links.filter(record__in=records).values("request"), then=Value(status.value))

    return Case(
        When(~Q(state=Request.State.APPROVED), then=Value(None)),
        *(of(records_with(status), status) for status in UNSETTLED),
        of(Record.objects.filter(removed=True), Status.WAITING),
        default=Value(Status.LIVE.value),
        output_field=CharField(),
    )


# Built once, since building takes longer than running it.
WITH_STATUS = Request.objects.annotate(status=_status())
ARRIVED = WITH_STATUS.filter(state=Request.State.APPROVED, live_at=None, status=Status.LIVE)


def status_of(request: Request) -> str | None:
    return WITH_STATUS.values_list("status", flat=True).get(pk=request.pk)


class Arrivals(EngineHooks):
    def conclude(self) -> None:
        """Note when each approved request is first seen to be live."""
        for request in Request.objects.filter(pk__in=list(ARRIVED.values_list("pk", flat=True))).only("pk"):
            Request.objects.filter(pk=request.pk).update(live_at=timezone.now())
            audit.log(
                "request.live", request, actor=None, tenant_id=request.only_tenant_id(), request_id=request.pk
            )
