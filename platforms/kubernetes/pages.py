from core import pages
from core.models import Record, User
from core.pages import Context
from nodes.models import Pool
from platforms.kubernetes import admission, reports, spread
from platforms.kubernetes.openshift import placement
from platforms.kubernetes.openshift.placement import PlacementSpec
from platforms.kubernetes.proof import Verdict
from platforms.kubernetes.target import ClusterSpec, is_openshift
from sync.models import Target

MOST_PODS = 50
VERDICTS = {
    Verdict.ENFORCED: ("enforced", "good"),
    Verdict.MANUAL: ("enforced, with lines to add", "good"),
    Verdict.NOT_ENFORCED: ("not enforced", "danger"),
    Verdict.UNKNOWN: ("unknown", "warning"),
}


@pages.panel("kubernetes/confinement.html", "pool", "namespace", order=20)
def confinement(record: Record, user: User) -> Context | None:
    if not (rows := reports.confinement(record)):
        return None
    for row in rows:
        row["word"], row["tone"] = VERDICTS[row["verdict"]]
    return {
        "rows": rows,
        "shared": record.kind == "namespace",
        "manual": next((row for row in rows if row["lines"]), None),
        "command": f"kubectl config set-context --current --namespace={rows[0]['namespace']}",
    }


@pages.panel("kubernetes/neighbours.html", "pool", order=25)
def neighbours(pool: Pool, user: User) -> Context | None:
    if not user.is_approver or pool.target.type != "kubernetes":
        return None
    found = reports.neighbours(pool)
    shown = {"pool": pool, "pods": found["pods"][:MOST_PODS], "more": len(found["pods"][MOST_PODS:])}
    return found | shown if any(found.values()) else None


@pages.panel("kubernetes/placement.html", "placement", order=20)
def component_pods(record: Record, user: User) -> Context:
    pool, pods = placement.pool_of(record), reports.component_pods(record)
    return {
        "pods": pods,
        "unseen": sorted(set(PlacementSpec.of(record).components) - {pod["component"] for pod in pods}),
        "warnings": spread.warnings(pool.target, placement.nodes_of(pool)),
    }


@pages.panel("kubernetes/cluster.html", "target", order=30, side=True)
def cluster(target: Target, user: User) -> Context | None:
    if target.type != "kubernetes" or not user.is_approver or not target.surveyed_at:
        return None
    bound = "every namespace" if ClusterSpec.of(target).admission_policy == "cluster" else "our namespaces"
    facts = {
        "Distribution": f"OpenShift {target.fact('openshift', '')}" if is_openshift(target) else "Kubernetes",
        "Admission policy": f"For {bound}" if admission.is_guarded(target) else "None",
    }
    return {"target": target, "facts": facts}
