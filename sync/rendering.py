"""Renders records into resources. A plan only computes the `RenderDiff`; an approval saves it."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from core import bulk
from core.models import Record, Site
from core.registry import hooks
from core.specs import as_json
from core.wants import Fields, Want
from sync import dispatch
from sync.hooks import EngineHooks
from sync.models import Contribution, Resource, Status
from sync.shapes import Share
from sync.types import Sort, resource_types
from tenants import records

logger = logging.getLogger(__name__)
RENDERED = (
    *("wanted", "after", "adopt", "abandon", "generation", "tenant", "subject", "request_id"),
    *("written", "status", "message", "blocker", "since", "attempts", "final", "due_at"),
)


@dataclass
class ShareChange:
    """A change to one record's share in a resource."""

    resource: Resource
    record: Record
    old: Fields | None
    old_share: Share | None
    new_share: Share | None
    clash: str = ""
    trespass: bool = False  # the object belongs to another tenant, or to the site


class RenderDiff:
    """How the resources of some records would change if they were rendered now."""

    def __init__(
        self, record_ids: Collection[int], *, may_adopt: bool = True, refused: ShareChange | None = None
    ) -> None:
        self.may_adopt = may_adopt
        self.records: dict[int, Record] = {record.pk: record for record in records.load(record_ids)}
        self.share_changes: list[ShareChange] = []
        self.wants: dict[str, Want] = {}
        self._contributions: list[tuple[Contribution, Resource]] = []
        shares = {pk: _shares(record, self.wants) for pk, record in self.records.items()}
        if refused:
            shares[refused.record.pk] = _stalled(refused, self.wants)
        moved = self._moved(shares)
        resources = {resource.ref: resource for resource in bulk.among(Resource.objects.all(), "ref", moved)}
        sharers: dict[int, dict[int, Contribution]] = defaultdict(dict)
        tenants = {pk: record.tenant_id for pk, record in self.records.items()}
        stored = Contribution.objects.order_by("pk")
        for contribution in bulk.among(stored, "resource", [resource.pk for resource in resources.values()]):
            sharers[contribution.resource_id][contribution.record_id] = contribution
            tenants.setdefault(contribution.record_id, 0)
        unknown = [pk for pk, tenant in tenants.items() if tenant == 0]
        tenants.update(bulk.among(Record.objects.values_list("pk", "tenant"), "pk", unknown))
        for ref, news in moved.items():
            if (resource := resources.get(ref)) is None:
                want = self.wants[ref]
                resource = Resource(
                    target_id=want.target_id, type=want.type, key=want.key, ref=ref, generation=0
                )
            self._shift(resource, sharers.get(resource.pk, {}), news, tenants)

    def _moved(self, shares: dict[int, dict[str, Share]]) -> dict[str, dict[int, Share | None]]:
        """By ref, the new share of each record whose share differs from the stored one."""
        moved: dict[str, dict[int, Share | None]] = defaultdict(dict)
        stored = Contribution.objects.filter(share__isnull=False).values_list(
            "record", "resource__ref", "share"
        )
        for record_id, ref, old in bulk.among(stored, "record", shares):
            if (new := shares[record_id].pop(ref, None)) != old:
                moved[ref][record_id] = new
        for record_id, fresh in shares.items():
            for ref, share in fresh.items():
                moved[ref][record_id] = share
        return moved

    def _shift(
        self,
        resource: Resource,
        sharers: dict[int, Contribution],
        news: dict[int, Share | None],
        tenants: dict[int, int | None],
    ) -> None:
        shifts = []
        for record_id, share in news.items():
            contribution = sharers.setdefault(record_id, Contribution(record_id=record_id))
            shifts.append(
                ShareChange(resource, self.records[record_id], resource.wanted, contribution.share, share)
            )
            staying = share.get("nodes", ()) if share else ()
            contribution.releasing = sorted(contribution.nodes.difference(staying)) or None
            contribution.share = share
            self._contributions.append((contribution, resource))
        shares = [contribution.share for contribution in sharers.values() if contribution.share]
        owners = {tenants[record_id] for record_id in sharers}
        resource.tenant_id = next(iter(owners)) if len(owners) == 1 else None
        # An admin's permission to adopt does not cover objects that non-admins add to the record later.
        adopting = self.may_adopt and any(_adopts(s.new_share) and not _adopts(s.old_share) for s in shifts)
        shifts[-1].clash = _merge(resource, shares, adopting)
        type = resource_types[resource.type]
        for shift in shifts if type.sort in (Sort.OWNED, Sort.KEPT) and len(owners) > 1 else ():
            if shift.new_share and not shift.old_share:
                shift.clash, shift.trespass = f"The name of the {resource} is taken. Choose another.", True
        resource.subject = str(shifts[-1].record)
        self.share_changes += shifts

    def save(self, request_id: int | None = None) -> None:
        if not self.share_changes:
            return
        now = timezone.now()
        resources = list({shift.resource.ref: shift.resource for shift in self.share_changes}.values())
        for resource in resources:
            resource.generation += 1
            resource.request_id = request_id or resource.request_id
            resource.status, resource.message, resource.blocker = Status.SYNCING, "", ""
            resource.since, resource.attempts, resource.final, resource.due_at = None, 0, False, now
        bulk.update([resource for resource in resources if resource.pk], RENDERED)
        new = {resource.ref: resource for resource in resources if not resource.pk}
        bulk.insert(list(new.values()))
        for ref, pk in bulk.among(Resource.objects.values_list("ref", "pk"), "ref", new):
            new[ref].pk = pk
        for contribution, resource in self._contributions:
            contribution.resource_id = resource.pk
        bulk.update([c for c, _ in self._contributions if c.pk], ("share", "releasing"))
        bulk.insert([c for c, _ in self._contributions if not c.pk])
        dispatch.enqueue({resource.target_id for resource in resources})


def _wants(record: Record) -> Iterator[Want]:
    kind = records.record_kind(record.kind)
    if record.abandoned or (record.removed and not kind.renders_removed):
        return
    yield from kind.render(record)
    if not record.removed:
        for render_more in hooks.of(EngineHooks.render):
            yield from render_more(record)


def _shares(record: Record, wants: dict[str, Want]) -> dict[str, Share]:
    shares: dict[str, Share] = {}
    for want in _wants(record):
        ref = want.ref
        wants[ref] = want
        share = shares.setdefault(ref, {"fields": {}})
        share["fields"].update(want.fields)
        if want.after:
            share["after"] = sorted({*share.get("after", ()), *want.after})
        if want.nodes:
            share["nodes"] = sorted({*share.get("nodes", ()), *want.nodes})
        if want.adopt:
            share["adopt"] = True
    return as_json(shares)


def _stalled(refused: ShareChange, wants: dict[str, Want]) -> dict[str, Share]:
    """The record's stored shares, plus a failed wait that explains why its new ones were refused."""
    record = refused.record
    fields = {"title": refused.clash, "failure": refused.clash}
    want = Want(refused.resource.target_id, "wait", f"{record.pk}:refused", fields)
    wants[want.ref] = want
    stored = record.contributions.filter(share__isnull=False).values_list("resource__ref", "share")
    return {ref: share for ref, share in stored if share} | {want.ref: {"fields": fields}}


def _adopts(share: Share | None) -> bool:
    return bool(share and share.get("adopt"))


def _merge(resource: Resource, shares: list[Share], adopting: bool) -> str:
    """Merge the shares into the resource's wanted fields. Returns a message if they conflict."""
    if not shares:
        resource.wanted = None  # `after` stays: removal runs in the reverse order
        return ""
    values = defaultdict(list)
    for share in shares:
        for name, value in share["fields"].items():
            values[name].append(value)
    wanted, clash = {}, ""
    for name, offered in values.items():
        try:
            wanted[name] = resource_types[resource.type].combine(name, offered) if offered[1:] else offered[0]
        except ValueError:
            wanted[name], clash = offered[0], f"Another record already sets {name} on the {resource}."
    adopt = adopting or (resource.adopt and any(map(_adopts, shares)))
    if adopt and not resource.adopt:
        resource.written = None
    resource.wanted, resource.adopt, resource.abandon = wanted, adopt, False
    resource.after = sorted({ref for share in shares for ref in share.get("after", ())})
    return clash


def render(record_ids: Collection[int]) -> None:
    """Bring these records' resources up to date, after something that they depend on has changed."""
    if not record_ids:
        return
    with Site.lock():
        for record_id in record_ids:
            try:
                with transaction.atomic():
                    rendered = RenderDiff([record_id])
                    # A name can be taken between a record's approval and the time that it needs it.
                    if refused := next((shift for shift in rendered.share_changes if shift.trespass), None):
                        rendered = RenderDiff([record_id], refused=refused)
                    if rendered.share_changes:
                        rendered.save(_last_request(record_id))
            except Exception:  # one bad record must not hold up the others
                logger.exception("Record %s could not be rendered", record_id)


def _last_request(record_id: int) -> int | None:
    """The request that last changed the record. Later writes, as after a drain, are attributed to it."""
    newest_first = Record.objects.filter(pk=record_id).order_by("-requests__decided_at")
    return newest_first.values_list("requests", flat=True).first()
