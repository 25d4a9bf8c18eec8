"""The pool kind: what every platform's pools share."""

from collections import Counter
from collections.abc import Collection, Iterator

from django.utils import timezone

from core import hostlist
from core.changes import Change, Draft
from core.errors import Invalid
from core.kinds import Owner
from core.specs import Spec, Values
from core.text import brief, stamp
from core.wants import Want
from nodes import allocation, claims, pool_review, spans
from nodes.models import Pool, Sighting
from nodes.platforms import Members, Resize, platform, platforms
from nodes.specs import ONE_OFF, PoolSpec
from sync.models import Target
from sync.steps import WEEK, wait
from tenants.records import RecordKind


class PoolKind(RecordKind[Pool]):
    """Nodes for one team on one system: from now on, or booked for a span of time."""

    name, plural = "pool", "pools"
    model, spec = Pool, PoolSpec
    owner = Owner.EITHER
    order = 40
    variant_field = "target"
    fixed_fields = ("target",)
    renders_removed = True

    def variant(self, values: Values) -> str:
        targets = Target.objects.filter(name=str(values.get("target")), removed=False, type__in=platforms())
        return targets.values_list("type", flat=True).first() or ""

    def variants(self) -> dict[str, type[Spec]]:
        return {name: platform.pool_spec for name, platform in platforms().items()}

    def merge(self, spec: Spec, before: Values, given: Values) -> Values:
        if given.get("count") is not None or given.get("nodes") is not None:  # either replaces the other
            before = {name: value for name, value in before.items() if name not in ("count", "nodes")}
        return super().merge(spec, before, given)

    def clean(self, spec: Spec, values: Values) -> Values:
        if not (type := self.variant(values)):
            name = values.get("target")
            problem = f"There is no target with nodes named {name}." if name else "A new pool needs a target."
            raise Invalid({"target": [problem]})
        values = super().clean(spec, values)
        for field in values.keys() & {"nodes", *ONE_OFF}:
            values[field] = hostlist.fold(normalised_names(type, field, values[field]))
        if both := _names(values, "include") & _names(values, "exclude"):
            raise Invalid({"exclude": [f"Both included and excluded: {brief(both)}."]})
        return values

    def columns(self, change: Change[Pool]) -> Values:
        spec, now = PoolSpec.of(change.after), timezone.now()
        starts, ends = spec.starts, spec.ends
        under_way = change.before is not None and change.record.started
        if under_way and change.alters("starts") and starts and starts > now:
            raise Invalid({"starts": ["The pool has started. To have nodes later, ask for another pool."]})
        if (over := ends is not None and ends <= now) and change.alters("ends"):
            raise Invalid({"ends": ["This is in the past. To give the nodes back now, ask for none."]})
        return {
            "target": Target.objects.get(name=spec.target),
            "spec": {name: value for name, value in (change.after or {}).items() if name not in ONE_OFF},
            "starts": starts,
            "ends": ends,
            "started": under_way or not (over or (starts and starts > now)),
            "expired": over and change.record.expired,
        }

    def put(self, changes: list[Change[Pool]], draft: Draft) -> None:
        before = spans.loads({change.tenant.pk for change in changes if change.tenant}, timezone.now())
        super().put(changes, draft)
        # Release nodes first, so that one request can move or swap nodes between pools.
        given_up = {change.position: _give_up(change) for change in changes}
        resizes = {}
        for change in sorted(changes, key=_allocation_order):
            with change.blamed():
                resizes[change.position] = _allocate(change, draft)
                resizes[change.position].dropped += given_up[change.position]
        draft.touch(claims.hand_over([change.record.pk for change in changes]))
        for change in changes:
            with change.blamed():
                pool_review.describe(change, resizes[change.position], draft)
        pool_review.check_quotas(changes, before, draft)

    def removing(self, change: Change[Pool], draft: Draft) -> None:
        pool_review.describe(change, claims.assign(change.record, []), draft)

    def let_go(self, pool: Pool) -> None:
        claims.assign(pool, [])

    def accept_drift(self, pool: Pool) -> Values | None:
        names = platform(pool.target.type).found(pool)
        return None if names is None else {"nodes": hostlist.fold(names)}

    def invert(self, key: str, after: Values, spec: Values) -> tuple[Values, str]:
        """For a pool sized by count, undo swaps `include` and `exclude`, to restore the same nodes."""
        if "count" not in spec:
            return spec, ""
        named = {"include": after.get("exclude"), "exclude": after.get("include")}
        regrows = not named["include"] and spec["count"] > after.get("count", spec["count"])
        loss = f"The pool {key} may get other nodes than those that it gave back." if regrows else ""
        return spec | {field: names for field, names in named.items() if names}, loss

    def usage(self, tenant_ids: Collection[int]) -> dict[int, Counter[str]]:
        return {tenant_id: load.peak() for tenant_id, load in spans.loads(tenant_ids, timezone.now()).items()}

    def render(self, pool: Pool) -> Iterator[Want]:
        if not pool.started:
            if pool.starts and not (pool.removed or pool.expired):
                text, timeout_seconds = f"Booked from {stamp(pool.starts)}.", pool.starts - pool.updated_at
                yield wait(
                    pool,
                    pool.target_id,
                    "start",
                    text,
                    timeout_seconds=timeout_seconds.total_seconds() + WEEK,
                )
            return
        members = Members(pool)
        if members.booked:
            names = brief(member.name for member in members.booked)
            text = f"Waiting for {names} to be handed over."
            if pool.starts:
                text = f"The hand-over is late: it was due at {stamp(pool.starts)}. {text}"
            yield wait(pool, pool.target_id, "hand-over", text)
        if pool.expired and pool.ends and members.releasing:
            names = brief(member.name for member in members.releasing)
            text = f"The lease is overdue: it ended at {stamp(pool.ends)}, and {names} must still go back."
            yield wait(pool, pool.target_id, "overdue", text)
        yield from platform(pool.target.type).render_pool(pool, members)


def normalised_names(type: str, field: str, text: str) -> list[str]:
    """The names in a list of nodes, as a type of target spells them."""
    try:
        return list(dict.fromkeys(map(platform(type).normalise, hostlist.expand(text))))
    except ValueError as error:
        raise Invalid({field: [str(error)]}) from error


def _names(spec: Values | None, field: str) -> set[str]:
    return set(hostlist.expand((spec or {}).get(field, "")))


def _give_up(change: Change[Pool]) -> list[Sighting]:
    """Release the nodes that the change itself names as unwanted."""
    pool = change.record
    if change.before is None or platform(pool.target.type).follows(pool) is not None:
        return []
    own = Members(pool).wanted
    unwanted = (
        own.keys() - _names(pool.spec, "nodes") if "nodes" in pool.spec else _names(change.after, "exclude")
    )
    return claims.release(pool, [own[name] for name in own.keys() & unwanted])


def _allocation_order(change: Change[Pool]) -> tuple[bool, bool]:
    sizes = [
        (spec or {}).get("count") or len(_names(spec, "nodes")) for spec in (change.before, change.after)
    ]
    return sizes[1] > sizes[0], not (change.after or {}).keys() & {"nodes", "include"}


def _allocate(change: Change[Pool], draft: Draft) -> Resize:
    pool = change.record
    preferences = allocation.Preferences(
        _names(change.after, "include"),
        _names(change.after, "exclude"),
        strict=change.alters("needs") or change.alters("placement"),
    )
    privileged = change.tenant is None or (draft.requester.is_admin and PoolSpec.of(pool).adopt)
    chosen = allocation.choose(pool, privileged=privileged, preferences=preferences)
    if not chosen and change.before is None and platform(pool.target.type).follows(pool) is None:
        raise Invalid({"count": ["Say how many nodes, or which."]})
    return claims.assign(pool, chosen)
