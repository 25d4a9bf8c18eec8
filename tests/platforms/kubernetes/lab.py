"""A portal connected to a real control plane, and the cluster as its admin and its tenants see it."""

import contextlib
import itertools

from core.models import Site
from platforms.kubernetes.client.api import NODES, api_path
from platforms.kubernetes.syntax import Taint
from sandbox.kubernetes import node
from sandbox.portal import eventually
from sync import clients
from sync.drivers.errors import TargetError

NAMESPACES = api_path("v1", "namespaces")
ADMISSION = "admissionregistration.k8s.io/v1"
RBAC = "rbac.authorization.k8s.io/v1"
CONTENTS = [
    ("apps/v1", "daemonsets"),
    ("policy/v1", "poddisruptionbudgets"),
    (RBAC, "rolebindings"),
    *(
        ("v1", plural)
        for plural in ("pods", "resourcequotas", "limitranges", "configmaps", "serviceaccounts")
    ),
]
CONTAINERS = [{"name": "main", "image": "example.org/work"}]
serial = itertools.count()


def pool(name="web", tenant="blue", **fields):
    return {"kind": "pool", "tenant": tenant, "name": name, "target": "k8s", **fields}


class Lab:
    """Leaving the `with` block removes the Nodes and namespaces that were made inside it."""

    def __init__(self, site, cluster):
        self.site, self.cluster, self.admin = site, cluster, cluster.admin
        self.cleanup = contextlib.ExitStack()

    def __enter__(self):
        self.before = {path: self.names(path) for path in (NODES, NAMESPACES)}
        clients._clients.clear()
        self.cluster.add_nodes(f"k{number}" for number in range(1, 7))
        credentials = self.site.credential("k8s.kubeconfig", self.cluster.kubeconfig().read_text())
        self.configure(type="kubernetes", credentials=credentials, offer="k[1-6]")
        self.site.add_tenants()
        self.policy = f"tenantry-{Site.get().installation}"
        return self

    def __exit__(self, *exception):
        self.cleanup.close()
        for plural in ("validatingadmissionpolicybindings", "validatingadmissionpolicies"):
            self.discard(api_path(ADMISSION, plural, name=self.policy))
        for name in self.names(NAMESPACES) - self.before[NAMESPACES]:
            self._purge(name)
        for name in self.names(NODES) - self.before[NODES]:
            self.admin.delete(f"{NODES}/{name}")

    def _purge(self, name):
        """Remove it directly: the namespace controller would wait five seconds first."""
        self.admin.delete(f"{NAMESPACES}/{name}")
        for version, plural in CONTENTS:
            self.admin.delete(api_path(version, plural, name), grace_seconds=0)
        finalized = self.namespace(name) | {"spec": {"finalizers": []}}
        self.admin._call("PUT", f"{NAMESPACES}/{name}/finalize", body=finalized)

    def discard(self, path):
        if self.admin.find(path):
            self.admin.delete(path)

    def configure(self, **options):
        return self.site.make_live({"kind": "target", "name": "k8s", **options})

    def names(self, path):
        return {item["metadata"]["name"] for item in self.admin.list(path, metadata_only=True)}

    def add_node(self, name, annotations=None, **traits):
        body = node(name, **traits)
        body["metadata"]["annotations"] = annotations or {}
        self.cluster.add_nodes([body])

    def labels(self, name):
        return self.admin.get(f"{NODES}/{name}")["metadata"]["labels"]

    def taints(self, name):
        return {str(Taint.of(entry)) for entry in self.admin.get(f"{NODES}/{name}")["spec"].get("taints", ())}

    def label(self, name, labels):
        self.admin.merge(f"{NODES}/{name}", {"metadata": {"labels": labels}})

    def namespace(self, name):
        return self.admin.get(f"{NAMESPACES}/{name}")

    def add_namespace(self, name, **metadata):
        self.admin.create(NAMESPACES, {"metadata": {"name": name, **metadata}})
        eventually(lambda: self.admin.find(api_path("v1", "serviceaccounts", name, "default")))

    def ensure_namespace(self, name, **metadata):
        if not self.admin.find(f"{NAMESPACES}/{name}"):
            self.add_namespace(name, **metadata)

    def add_object(self, version, kind, plural, namespace, name, spec):
        """A custom resource, which is removed at the end. Returns its path."""
        path = api_path(version, plural, namespace, name)
        self.admin.apply(
            path, {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}
        )
        self.cleanup.callback(self.discard, path)
        return path

    def submit(self, account, namespace, metadata=None, **spec):
        """Create a pod with the account's own credentials. Returns its path."""
        name = (metadata or {}).get("name", f"pod{next(serial)}")
        pod = {"metadata": {"name": name, **(metadata or {})}, "spec": {"containers": CONTAINERS, **spec}}
        with self.cluster.client(account) as client:
            client.create(api_path("v1", "pods", namespace), pod)
        return api_path("v1", "pods", namespace, name)

    def bound(self, path):
        """The node that the scheduler gives a pod, or None if it finds none."""

        def decided():
            pod = self.admin.get(path)
            return pod["status"].get("conditions") and pod

        return eventually(decided)["spec"].get("nodeName")

    def landing(self, account, namespace, count=6, **spec):
        """Where the scheduler puts some pods, which are then deleted."""
        paths = [self.submit(account, namespace, **spec) for _ in range(count)]
        nodes = set(map(self.bound, paths))
        for path in paths:
            self.admin.delete(path, grace_seconds=0)
        return nodes

    def refusal(self, account, namespace, **spec):
        try:
            self.submit(account, namespace, **spec)
        except TargetError as error:
            return str(error)
        return ""
