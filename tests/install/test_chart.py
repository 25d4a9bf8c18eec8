"""The Helm chart on a real API server. It has no kubelets, so pods are admitted but never run."""

import json
import subprocess
from pathlib import Path

from sandbox.portal import eventually
from sandbox.tools import conda_bin

CHART = Path(__file__).parents[2] / "deploy" / "chart"
VALUES = "image=tenantry:0.1.0,url=https://tenantry.example.org,ingress.enabled=true"


def test_the_chart_installs_under_the_restricted_pod_security_standard(cluster):
    def kubectl(*arguments, **options):
        return cluster.kubectl("--namespace=chart", *arguments, **options)

    def helm(*arguments):
        command = [conda_bin("kubernetes-helm") / "helm", f"--kubeconfig={cluster.kubeconfig('admin')}"]
        return subprocess.check_output([*command, "--namespace=chart", *arguments], text=True)

    kubectl("create", "namespace", "chart")
    kubectl("label", "namespace", "chart", "pod-security.kubernetes.io/enforce=restricted")
    try:
        # No node has this label, so the pods stay off other tests' nodes.
        helm("install", "portal", CHART, "--no-hooks", "--set", f"{VALUES},nodeSelector.chart=test")
        kubectl("create", "--validate=strict", "--filename=-", stdin=helm("get", "hooks", "portal"))

        def admitted():
            pods = json.loads(kubectl("get", "pods", "--output=json"))["items"]
            parts = sorted(pod["spec"]["containers"][0]["args"][-1] for pod in pods)
            assert parts == ["--no-input", "timer", "web", "web", "worker", "worker"]
            return pods

        pods = eventually(admitted)
        selector = json.loads(kubectl("get", "service", "portal", "--output=json"))["spec"]["selector"]
        served = [pod for pod in pods if selector.items() <= pod["metadata"]["labels"].items()]
        assert [pod["spec"]["containers"][0]["args"][-1] for pod in served] == ["web", "web"]
        assert "tenantry.example.org" in kubectl("get", "ingress", "portal")
    finally:
        kubectl("delete", "namespace", "chart", "--wait=false")
