"""Confinement, placement and label data for pages and the API. Reads only the database."""

from core import hostlist, yamlio
from core.models import Record
from core.specs import Values
from nodes.models import Claim, Pool
from platforms.kubernetes import admission, ansible, labels, pools
from platforms.kubernetes.draining import Occupants, Whose
from platforms.kubernetes.openshift.placement import ComponentPods
from platforms.kubernetes.proof import Verdict
from platforms.kubernetes.workloads import Workloads
from sync.models import Resource, Status, Target

WRITERS = {"ini": ansible.write_ini, "yaml": ansible.write_yaml}


def _proofs(record: Record, type: str) -> list[Resource]:
    own = Resource.objects.filter(contributions__record=record, contributions__share__isnull=False, type=type)
    return list(own.order_by("key"))


def confinement(record: Record) -> list[Values]:
    """Each namespace's verdict. It is unknown unless everything that the proof depends on is live."""
    proofs = _proofs(record, admission.Confined.name)
    dependencies = Resource.objects.filter(ref__in={ref for proof in proofs for ref in proof.after})
    not_live = set(dependencies.exclude(status=Status.LIVE).values_list("ref", flat=True))
    rows = []
    for proof in proofs:
        facts = proof.facts
        if not facts or proof.status == Status.SYNCING or not_live.intersection(proof.after):
            facts = {
                "verdict": Verdict.UNKNOWN,
                "reason": "It has not been tested in its present state.",
                "plugins": [],
            }
        lines = (
            yamlio.dump(admission.confinement_of(proof.wanted or {}).pod_fields()) if facts["plugins"] else ""
        )
        rows.append(
            {"namespace": proof.key, "lines": lines}
            | {name: facts[name] for name in ("verdict", "reason", "plugins")}
        )
    return rows


def neighbours(pool: Pool) -> Values:
    """For approvers: others' pods on the pool's nodes, and the DaemonSets that its taint keeps off."""
    held = pool.claims.filter(state=Claim.State.HELD).values("node")
    nodes = dict(pool.target.sightings.filter(node__in=held).values_list("name", "labels"))
    seen = Workloads(pool.target)
    strays = Occupants(nodes, Whose.OTHERS, pool.tenant_id).surveyed(seen)
    return {
        "pods": [{"name": str(pod), "node": pod.node} for pod in sorted(strays)],
        "daemonsets": seen.kept_off(pools.own_taints(pool), nodes.values()),
    }


def component_pods(placement: Record) -> list[Values]:
    return [
        {"component": proof.key, "pod": pod, "node": node, "on_pool": node in nodes}
        for proof in _proofs(placement, ComponentPods.name)
        for nodes in [set(hostlist.expand((proof.wanted or {})["nodes"]))]
        for pod, node in sorted((proof.facts or {}).get("pods", {}).items())
    ]


def export(target: Target, syntax: str) -> str:
    return WRITERS[syntax](labels.managed(target))
