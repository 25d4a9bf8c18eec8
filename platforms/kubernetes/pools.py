"""Renders a pool on Kubernetes: a label and a taint on its Nodes, and namespaces confined to them."""

from collections.abc import Iterator
from datetime import timedelta

from django.utils import timezone

from core.errors import Invalid
from core.fields import ADVANCED, Flag, ListOf, MapOf
from core.specs import Spec, Values
from core.wants import Want
from nodes.models import Claim, Pool
from nodes.platforms import Member, Members
from nodes.specs import PoolSpec
from platforms.kubernetes import draining, namespaces, syntax
from platforms.kubernetes.draining import Evicting, Finding, NodesDrained, Occupants, Whose
from platforms.kubernetes.models import Eviction
from platforms.kubernetes.namespaces import Space
from platforms.kubernetes.policy import Confinement
from platforms.kubernetes.resources import MACHINE_API, MachineSet, Node, node_fields
from platforms.kubernetes.specs import MOST_ENTRIES, Checked, Entries, NamespaceName, Selector
from platforms.kubernetes.syntax import CLOSED, POOL, Taint

CLOSING = node_fields({}, [Taint(CLOSED, "")])
WAYS: tuple[str, ...] = ("count", "nodes", "selector", "machineset")  # ways to choose a pool's nodes
JUST_LEFT = timedelta(hours=1)


class NamespaceSettings(Spec):
    labels = Entries(syntax.check_namespace_label, help_text="For the namespace.", style=ADVANCED)
    annotations = Entries(syntax.check_namespace_key, help_text="For the namespace.", style=ADVANCED)
    resource_quota = Entries(syntax.check_quota, help_text="Such as requests.cpu: 8 and pods: 100.")


def _names(help_text: str, **style: object) -> ListOf[str]:
    return ListOf(NamespaceName(), required=False, max_length=MOST_ENTRIES, help_text=help_text, style=style)


class KubernetesPool(PoolSpec):
    namespaces = _names("Their pods run on this pool. The tenant's name goes in front.", placeholder="alpha")
    resource_quota = Entries(
        syntax.check_quota, help_text="For each namespace, such as pods: 100.", style=ADVANCED
    )
    namespace_labels = Entries(syntax.check_namespace_label, help_text="For all of them.", style=ADVANCED)
    namespace_annotations = Entries(syntax.check_namespace_key, help_text="For all of them.", style=ADVANCED)
    per_namespace = MapOf(
        NamespaceSettings(),
        required=False,
        help_text="By namespace: its own labels, annotations and resource_quota.",
        style=ADVANCED,
    )
    other_namespaces = _names("Full names of namespaces without the tenant's prefix.", advanced=True)
    exclusive = Flag(default=True, help_text="Taint the nodes to keep other pods off.", style=ADVANCED)
    selector = Selector(
        required=False,
        help_text="Use the Nodes with this label, such as agentpool=blue.",
        style=ADVANCED,
    )
    machineset = Checked(
        syntax.check_name, required=False, help_text="Use this MachineSet's Nodes.", style=ADVANCED
    )
    tolerations = ListOf(
        Checked(syntax.foreign_taint),
        required=False,
        max_length=20,
        help_text="Taints that the nodes have from elsewhere, as key=value:Effect.",
        style=ADVANCED,
    )
    stakater_quota = NamespaceName(required=False, help_text="If not the target's.", style=ADVANCED)

    admin_only = {"selector", "machineset", "tolerations", "other_namespaces", "stakater_quota"}

    def validate(self, values: Values) -> Values:
        values = super().validate(values)
        if len(ways := [way for way in WAYS if way in values]) > 1:
            raise Invalid({ways[-1]: [f"Give only one of {' and '.join(ways)}. Null clears the other."]})
        names = [*values.get("namespaces", ()), *values.get("other_namespaces", ())]
        if names and not values.get("tenant"):
            raise Invalid({"namespaces": ["Only a tenant's pool has namespaces."]})
        if unknown := sorted(values.get("per_namespace", {}).keys() - names):
            raise Invalid({"per_namespace": [f"Not among the pool's namespaces: {', '.join(unknown)}."]})
        if len({space.name for space in spaces(values)}) < len(names):
            raise Invalid({"namespaces": ["A namespace is listed twice."]})
        return values


def spaces(values: Values) -> list[Space]:
    spec, found = KubernetesPool.of(values), []
    settings = spec.per_namespace
    for field, prefix, names in (
        ("namespaces", f"{spec.tenant}-", spec.namespaces),
        ("other_namespaces", "", spec.other_namespaces),
    ):
        for name in names:
            own = settings.get(name) or NamespaceSettings.of({})
            labels = spec.namespace_labels | own.labels
            annotations = spec.namespace_annotations | own.annotations
            found.append(
                Space(prefix + name, field, labels, annotations, spec.resource_quota | own.resource_quota)
            )
    return found


def label_value(pool: Pool) -> str:
    """TENANT.POOL, which is unique because names can't contain dots."""
    return pool.key.replace("/", ".")


def own_taints(pool: Pool) -> list[Taint]:
    return [Taint(POOL, label_value(pool))] if KubernetesPool.of(pool).exclusive else []


def confinement(pool: Pool) -> Confinement:
    followed = KubernetesPool.of(pool).selector
    selector = syntax.parse_selector(followed) if followed else {POOL: label_value(pool)}
    return Confinement(selector, [*own_taints(pool), *map(Taint.parse, KubernetesPool.of(pool).tolerations)])


def own_pods(pool: Pool, nodes: list[str]) -> Occupants:
    return Occupants(nodes, Whose.OWN if pool.tenant_id else Whose.ANYONE, pool.tenant_id)


def render(pool: Pool, members: Members) -> Iterator[Want]:
    label = node_fields({} if KubernetesPool.of(pool).selector else {POOL: label_value(pool)})
    taint = node_fields({}, own_taints(pool))
    found = draining.findings(pool)
    checks: list[Want] = []
    closed = _hand_over(pool, members.held, found, checks) if taint else set()
    still_busy = _drain(pool, members.releasing, found, checks)
    for member in [*members.held, *still_busy]:
        shut = member.name in closed or member.state != Claim.State.HELD
        if fields := taint | (CLOSING if shut else label):
            yield Want(pool.target_id, Node.name, member.name, fields, nodes=[member.node_id])
    yield from checks
    if not pool.removed:
        if (machineset := KubernetesPool.of(pool).machineset) and not pool.expired:
            yield Want(pool.target_id, MachineSet.name, f"{MACHINE_API}/{machineset}", label | taint)
        yield from namespaces.wants(pool, pool.target, spaces(pool.spec), confinement(pool))


def _hand_over(pool: Pool, held: list[Member], found: dict[str, Finding], checks: list[Want]) -> set[str]:
    """The nodes that stay closed, since other tenants' pods are still there."""
    if not (held := _present(pool, held)):
        return set()
    names, finding = [member.name for member in held], found.get(pool.key, Finding())
    checks.append(Occupants(names, Whose.OTHERS, pool.tenant_id).want(NodesDrained, pool.target_id, pool.key))
    # The survey may have missed pods on nodes that another tenant just left, so check those first.
    ended = Claim.objects.filter(state=Claim.State.ENDED, ends__gt=timezone.now() - JUST_LEFT)
    others = ended.exclude(tenant_name__in=["", pool.tenant.name if pool.tenant else ""])
    just_left = set(others.values_list("node", flat=True))
    closed = finding.busy | {member.name for member in held if member.node_id in just_left} - finding.idle
    if approved := Eviction.objects.filter(pool=pool).first():
        claims, key = set(approved.claims), f"{pool.key} hand-over {approved.pk}"
        if covered := {member.name: member.node_id for member in held if member.claim_id in claims}:
            leaving = Occupants(covered, Whose.OTHERS, pool.tenant_id, approved.namespaces)
            checks.append(leaving.want(Evicting, pool.target_id, key, covered.values()))
            closed |= covered.keys() - found.get(key, Finding()).idle
    return closed


def _drain(
    pool: Pool, releasing: list[Member], found: dict[str, Finding], checks: list[Want]
) -> list[Member]:
    """The releasing nodes that stay in the pool, closed, until its pods have left them.

    The rest are released at once with their pods running: no drain, or the next pool may evict them.
    """
    leaving = [member for member in releasing if member.drain]
    if not leaving:
        return []
    evictions = Eviction.objects.filter(pool__target=pool.target_id).values_list("claims", flat=True)
    successors = Claim.objects.filter(
        pk__in=[pk for claims in evictions for pk in claims], state=Claim.State.BOOKED
    )
    taken_over = set(successors.values_list("node", flat=True))
    leaving = [member for member in leaving if member.node_id not in taken_over]
    leaving, key = _present(pool, leaving), f"{pool.key} drain"
    checks.append(own_pods(pool, [member.name for member in leaving]).want(NodesDrained, pool.target_id, key))
    idle = found.get(key, Finding()).idle
    busy = [member for member in leaving if member.name not in idle]
    if evicted := {member.name: member.node_id for member in busy if member.evict}:
        evicting = own_pods(pool, list(evicted))
        checks.append(evicting.want(Evicting, pool.target_id, f"{pool.key} end", evicted.values()))
    return busy


def _present(pool: Pool, members: list[Member]) -> list[Member]:
    """Leave out missing Nodes, which would block the check of the others."""
    missing = set(pool.target.sightings.exclude(missing_since=None).values_list("name", flat=True))
    return [member for member in members if member.name not in missing]
