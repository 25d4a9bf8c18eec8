"""The Slurm operator: four Deployments a cluster. There is no kubelet, so it also calls their pods ready."""

from platforms.kubernetes.client.api import Kubernetes, Object, api_path

CLUSTERS = api_path("wlm.hpe.com/v1alpha1", "slurmclusters")
PODS = api_path("v1", "pods")
DAEMONS = ("slurmctld", "slurmctld-backup", "slurmdbd", "slurmdbd-backup")


def deployment(cluster: Object, daemon: str) -> Object:
    metadata = cluster["metadata"]
    labels = {"app.kubernetes.io/instance": metadata["name"], "app.kubernetes.io/name": daemon}
    owner = {key: cluster[key] for key in ("apiVersion", "kind")} | {
        key: metadata[key] for key in ("name", "uid")
    }
    container = {"name": daemon, "image": cluster["spec"][daemon.removesuffix("-backup")]["image"]}
    # No scheduler has this name, so the pods take no room on anyone's Nodes.
    pod = {"metadata": {"labels": labels}, "spec": {"schedulerName": "nobody", "containers": [container]}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": f"{metadata['name']}-{daemon}", "ownerReferences": [owner]},
        "spec": {"selector": {"matchLabels": labels}, "template": pod},
    }


class SlurmOperator:
    def __init__(self, api: Kubernetes) -> None:
        self.api = api
        self.paused = False  # a fault: the operator is not running
        self.crashing: set[str] = set()  # a fault: the pods of these daemons are not ready
        self.applied: set[tuple[str, int]] = set()

    def reconcile(self, cluster: Object) -> None:
        metadata = cluster["metadata"]
        name, namespace = metadata["name"], metadata["namespace"]
        if self.paused:
            return
        if (revision := (metadata["uid"], metadata["generation"])) not in self.applied:
            for daemon in DAEMONS:
                path = api_path("apps/v1", "deployments", namespace, f"{name}-{daemon}")
                self.api.apply(path, deployment(cluster, daemon), force=True)
            self.applied.add(revision)
        pods = api_path("v1", "pods", namespace)
        for pod in self.api.list(pods, labels=f"app.kubernetes.io/instance={name}"):
            ready = str(pod["metadata"]["labels"]["app.kubernetes.io/name"] not in self.crashing)
            if [each["status"] for each in pod["status"].get("conditions", ())] != [ready]:
                status = {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}
                self.api.merge(f"{pods}/{pod['metadata']['name']}/status", {"status": status})
