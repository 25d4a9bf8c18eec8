"""Every place in which specs are stored. It runs inside migrations, so it uses their models, not today's."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import orjson
from django.apps.registry import Apps
from django.db.models import QuerySet
from rest_framework.serializers import BooleanField

from core import bulk
from core.specs import Values

Edit = Callable[[Values, bool], None]  # changes a spec in place, given whether it is whole


class StoredSpecs:
    """Those of one kind and, if one is named, of one variant."""

    def __init__(self, apps: Apps, kind: str, variant: str) -> None:
        self.apps, self.kind, self.variant = apps, kind, variant

    def rewrite(self, edit: Edit) -> None:
        list(self._all("core.Site").select_for_update())  # the site lock: no request is filed meanwhile
        holders = self._all("nodes.Node") if self.kind == "node" else self._all("core.Record", kind=self.kind)
        for holder in _editing(holders, ["spec"]):
            if holder.spec and self._is_of_variant(holder.spec):
                edit(holder.spec, True)
        concerned = self._all("approvals.Revision", kind=self.kind).values("request")
        for request in _editing(self._all("approvals.Request", pk__in=concerned), ["specs", "plan"], 20):
            self._rewrite_request(request, edit)

    def _rewrite_request(self, request: Any, edit: Edit) -> None:
        """Its specs as they were filed, its revisions and its plan."""
        # Revisions are in the order of the specs. Those that a removal implies come last.
        filed = iter([spec for spec in request.specs if spec["kind"] == self.kind])
        planned = {change["key"]: change for change in request.plan["changes"] if change["kind"] == self.kind}
        for revision in _editing(request.revisions.filter(kind=self.kind), ["before", "after"]):
            given, change = next(filed, None), planned.get(revision.key, {})
            if not self._is_of_variant(revision.after or revision.before, request):
                continue
            for spec in (revision.before, revision.after, change.get("before"), change.get("after")):
                if spec:
                    edit(spec, True)
            if given:
                replaces = BooleanField().to_internal_value(given.get("replace", False))
                is_whole = revision.after is not None and (revision.before is None or replaces)
                edit(given, is_whole)

    def _is_of_variant(self, spec: Values, request: object = None) -> bool:
        if not self.variant:
            return True
        type = spec["type"] if self.kind == "target" else self._type_of(spec["target"], request)
        return bool(type == self.variant)

    def _type_of(self, target: str, request: Any) -> str:
        """As a request knew it. The target may have gone since, or another type may have its name."""
        type = self._types_now.get(target, "")
        for pk, state, planned_at, past_type in self._past_types[target] if request else ():
            if pk == request.pk:
                return str(past_type)
            if state == "approved" and planned_at <= request.planned_at:
                type = past_type
        return type

    @cached_property
    def _types_now(self) -> dict[str, str]:
        return dict(self._all("core.Record", kind="target").values_list("key", "spec__type"))

    @cached_property
    def _past_types(self) -> dict[str, list[list[Any]]]:
        """By name, each request for a new target and the type that it gave, oldest first."""
        found = defaultdict(list)
        new = self._all("approvals.Revision", kind="target", before__isnull=True)
        columns = ("key", "request", "request__state", "request__planned_at", "after__type")
        for name, *row in new.order_by("request__planned_at").values_list(*columns):
            found[name].append(row)
        return found

    def _all(self, model: str, **conditions: object) -> QuerySet[Any]:
        return self.apps.get_model(model)._default_manager.filter(**conditions)


def _editing(rows: QuerySet[Any], fields: list[str], batch_size: int = 2000) -> Iterator[Any]:
    """Yields each row, and saves those whose fields the caller has changed."""

    def content(row: object) -> bytes:
        return orjson.dumps([getattr(row, field) for field in fields])

    rows = rows.order_by("pk")
    for ids in bulk.batched(list(rows.values_list("pk", flat=True)), batch_size):
        batch = {row: content(row) for row in bulk.among(rows, "pk", ids)}
        yield from batch
        bulk.update([row for row, before in batch.items() if content(row) != before], fields)
