"""Find out whether a namespace is confined, by asking the cluster to admit pods that are never stored."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from platforms.kubernetes.client.terms import Object
from platforms.kubernetes.policy import Confinement
from platforms.kubernetes.syntax import POOL, Taint, matches
from sync.drivers.errors import Cause, TargetError


class Verdict(StrEnum):
    ENFORCED = "enforced"
    MANUAL = "manual"  # enforced, but pods must carry the selector or toleration themselves
    NOT_ENFORCED = "not-enforced"
    UNKNOWN = "unknown"


class Proof(NamedTuple):
    verdict: Verdict
    reason: str = ""
    plugins: tuple[str, ...] = ()  # admission plugins that would add the selector or toleration
    selected: bool = False  # whether an ordinary pod, at least, stays in the pool


NO_SUCH_POOL = "not.a.pool"
ESCAPES: dict[str, Object] = {
    "names its node": {"nodeName": "tenantry-probe"},
    "tolerates every taint": {"tolerations": [{"operator": "Exists"}]},
    "tolerates another pool's taint": {"tolerations": [Taint(POOL, NO_SUCH_POOL).toleration()]},
}


# A quota refuses a pod that doesn't say what it needs, and a LimitRange may refuse one that needs nothing.
NOTHING = {"cpu": "0", "memory": "0"}
RESOURCES: tuple[Object, ...] = ({"requests": NOTHING, "limits": NOTHING}, {})


def probe_pod(spec: Object, resources: Object) -> Object:
    """A pod that passes the strictest Pod Security level."""
    container = {
        "name": "probe",
        "image": "registry.k8s.io/pause:3.10",
        "resources": resources,
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    return {"metadata": {"name": "tenantry-confinement-probe"}, "spec": {"containers": [container], **spec}}


def prove(dry_run: Callable[[Object], Object], confinement: Confinement) -> Proof:
    """`dry_run` sends a pod to the namespace, and returns it as the cluster would have stored it."""
    for resources in RESOURCES:
        try:
            return _prove(dry_run, resources, confinement)
        except TargetError as error:
            if error.target_wide:
                raise
            refusal = error
    if refusal.cause is Cause.MISSING:
        return Proof(Verdict.UNKNOWN, "The namespace does not exist yet.")
    return Proof(Verdict.UNKNOWN, f"The cluster refused a well-behaved test pod: {refusal}")


def _prove(dry_run: Callable[[Object], Object], resources: Object, confinement: Confinement) -> Proof:
    def admit(spec: Object) -> Object:
        return dry_run(probe_pod(spec, resources))["spec"]

    def attempt(spec: Object) -> Object | None:
        try:
            return admit(spec)
        except TargetError as error:
            if error.cause is not Cause.REFUSED:
                raise
            return None

    # A refusal proves something only if the same pod without the violation is admitted.
    proper = confinement.pod_fields()
    admit(proper)
    plain = attempt({})
    if plain is not None and not matches(confinement.selector, plain.get("nodeSelector", {})):
        return Proof(
            Verdict.NOT_ENFORCED, "A pod without the pool's selector is admitted, and can run anywhere."
        )
    if open_ways := [way for way, spec in ESCAPES.items() if attempt(proper | spec) is not None]:
        return Proof(
            Verdict.NOT_ENFORCED, f"A pod is admitted that {', or '.join(open_ways)}.", selected=True
        )
    ordinary = plain or admit({"nodeSelector": dict(confinement.selector)})
    admit(proper)  # check that the refusals weren't caused by a quota filling up
    tolerates = all(any(map(t.tolerated_by, ordinary.get("tolerations", ()))) for t in confinement.taints)
    working = {"PodNodeSelector": plain is not None, "PodTolerationRestriction": tolerates}
    plugins = tuple(plugin for plugin, works in working.items() if not works)
    return Proof(Verdict.MANUAL if plugins else Verdict.ENFORCED, plugins=plugins, selected=True)
