"""The slurm-cluster kind: validation and plan notes."""

from collections.abc import Iterator

from core.changes import Change, Draft
from core.errors import Invalid
from core.kinds import Owner
from core.models import Record
from core.specs import Spec, Values
from core.wants import Want
from nodes.models import Pool
from platforms.cray.layout import SLURM, layout_of
from platforms.cray.releases import RELEASES
from platforms.cray.slurm import allotments, profiles, values, wants
from platforms.cray.slurm.defaults import defaults
from platforms.cray.slurm.models import Cluster
from platforms.cray.slurm.profiles import ProfileSpec
from platforms.cray.slurm.specs import ClusterSpec
from platforms.cray.specs import HsmSpec
from tenants.records import RecordKind

ANSIBLE_GROUPS = {"all", "ungrouped"}


class ClusterKind(RecordKind[Cluster]):
    """A Slurm cluster of the tenant's own, on a pool of Cray nodes."""

    name, plural = "slurm-cluster", "slurm-clusters"
    model, spec = Cluster, ClusterSpec
    owner = Owner.TENANT
    fixed_fields = ("pool", "addresses", "vnis")
    renders_removed = True
    listed_fields = ("pool", "profile", "revision")

    def merge(self, spec: Spec, before: Values, given: Values) -> Values:
        if given.get("profile", before.get("profile")) != before.get("profile"):
            before = {name: value for name, value in before.items() if name != "revision"}
        return super().merge(spec, before, given)

    def put(self, changes: list[Change[Cluster]], draft: Draft) -> None:
        for change in changes:
            _pin_profile(change.before, change.after or {})
        # Clusters with explicit addresses go first, so that those are not allotted to the others.
        super().put(sorted(changes, key=lambda change: "addresses" not in (change.after or {})), draft)

    def columns(self, change: Change[Cluster]) -> Values:
        spec = ClusterSpec.of(change.after)
        if change.before:
            return {}
        pool = Pool.objects.get(tenant=change.tenant, name=spec.pool)
        _check_pool(pool)
        # A cluster adopted without a profile keeps its own settings, and gets no defaults.
        base = {} if spec.adopt and not spec.profile else _base(spec, pool)
        return {"pool": pool, "base": base, "first_turn": wants.turnover(pool)}

    def saved(self, change: Change[Cluster], draft: Draft) -> None:
        (_edit if change.before else _start)(change, draft)
        _check_settings(change, draft)
        draft.touch([change.record.pool_id])

    def removing(self, change: Change[Cluster], draft: Draft) -> None:
        cluster = change.record
        draft.danger(
            change,
            f"Stops Slurm {cluster.name} once its nodes are confirmed drained. Queued jobs don't run. "
            f"Its volumes stay in the namespace {cluster.namespace}.",
        )
        draft.touch([cluster.pool_id])

    def render(self, cluster: Cluster) -> Iterator[Want]:
        return wants.render(cluster)

    def let_go(self, cluster: Cluster) -> None:
        """List the cluster as unmanaged now, so its addresses and jobs are protected before any survey."""
        target = cluster.pool.target
        strangers = target.fact("slurm-clusters", {}) | {wants.key(cluster): wants.fields(cluster)}
        target.facts.update_or_create(name="slurm-clusters", defaults={"value": strangers})


def _profile(name: str | None) -> Record | None:
    return Record.objects.filter(kind="slurm-profile", name=name or "", removed=False).first()


def _pin_profile(before: Values | None, spec: Values) -> None:
    """Write into the spec which revision is meant, so that it is part of what is approved."""
    if not before and not spec.get("adopt") and _profile(profiles.DEFAULT):
        spec.setdefault("profile", profiles.DEFAULT)
    if profile := _profile(spec.get("profile")):
        kept = before["revision"] if before and before.get("profile") == profile.name else None
        spec.setdefault("revision", kept or profiles.latest(profile))
    else:
        spec.pop("revision", None)


def _base(spec: ClusterSpec, pool: Pool) -> Values:
    base = defaults(RELEASES[HsmSpec.of(pool.target).csm])
    if profile := _profile(spec.profile):
        if not (revision := profile.revisions.filter(number=spec.revision or 0).first()):
            raise Invalid(
                {"revision": [f"The latest revision of {profile.name} is {profiles.latest(profile)}."]}
            )
        return base | revision.settings
    return base


def _check_pool(pool: Pool) -> None:
    layout = layout_of(pool) if pool.target.type == "hsm" else None
    if layout is None:
        raise Invalid({"pool": ["Slurm needs a pool that TAPMS manages, on a Cray system."]})
    if SLURM not in layout.children:
        raise Invalid({"pool": [f"Add {SLURM} to the pool's namespaces."]})
    if ANSIBLE_GROUPS.intersection(layout.labels.values()):
        raise Invalid(
            {"pool": ["Ansible would give its group's variables to others' nodes. Use another label."]}
        )
    if rival := Cluster.objects.filter(pool=pool).first():
        state = ", which is still being removed" if rival.removed else ""
        raise Invalid({"pool": [f"A pool has one cluster, and this one has {rival.name}{state}."]})


def _check_settings(change: Change[Cluster], draft: Draft) -> None:
    cluster = change.record
    if not (ClusterSpec.of(cluster).adopt and draft.requester.is_admin):
        profile = _profile(ClusterSpec.of(cluster).profile)
        allowed = ProfileSpec.of(profile).overridable if profile else profiles.OVERRIDABLE
        had = ClusterSpec.of(change.before).settings
        changed = [
            path
            for path, value in ClusterSpec.of(cluster).settings.items()
            if (path, value) not in had.items()
        ]
        if barred := [path for path in changed if not values.covers(allowed, path)]:
            message = (
                f"The profile doesn't let a request set this. It allows: {', '.join(allowed) or 'nothing'}."
            )
            raise Invalid({"settings": {path: [message] for path in barred}})
    if problems := values.overdrawn(cluster.settings):
        raise Invalid({"settings": problems})
    if "slurmctld.image" not in cluster.settings:
        raise Invalid({"profile": ["No slurmctld.image is set. Pick a profile."]})


def _start(change: Change[Cluster], draft: Draft) -> None:
    cluster = change.record
    strangers = dict(cluster.pool.target.fact("slurm-clusters", {}))
    itself = strangers.pop(wants.key(cluster), None) if ClusterSpec.of(cluster).adopt else None
    if itself is None and (name := wants.stranger_on(cluster.pool)):
        raise Invalid({"pool": [f"The pool has the SlurmCluster {name} already. An admin can adopt it."]})
    allotments.allot(cluster, list(strangers.values()))
    vnis = f" and the VNIs {block}" if (block := cluster.vnis) else ""
    draft.say(change, f"Slurm {cluster.name} takes the addresses {', '.join(cluster.addresses)}{vnis}.")
    if itself is not None:
        _warn_of_restart(change, itself, wants.fields(cluster), draft)


def _edit(change: Change[Cluster], draft: Draft) -> None:
    cluster = change.record
    old = values.overlaid(cluster.base, ClusterSpec.of(change.before).settings)
    if change.alters("profile") or change.alters("revision"):
        cluster.base = _base(ClusterSpec.of(cluster), cluster.pool)
        cluster.save()
    new = cluster.settings
    for path in old.keys() & new.keys():
        if path.endswith(".storage") and values.amount(new[path]) < values.amount(old[path]):
            raise Invalid({"settings": {path: [f"A volume can't shrink, and this one has {old[path]}."]}})
    _warn_of_restart(change, old, dict.fromkeys(old) | new, draft)


def _warn_of_restart(change: Change[Cluster], old: Values, new: Values, draft: Draft) -> None:
    if moved := sorted(path for path, value in new.items() if old.get(path) != value):
        draft.warn(
            change, f"Slurm {change.record.name} restarts the pods that these concern: {', '.join(moved)}."
        )
