"""A real Kubernetes control plane on loopback. It has no kubelets: pods are bound to Nodes, and never run."""

import base64
import json
import secrets
import subprocess
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import yaml

from platforms.kubernetes.client.api import NODES, Kubernetes, Object, api_path
from sandbox.processes import Processes, free_port
from sandbox.tools import conda_bin
from sync.drivers.errors import TargetError

PACKAGES = ("etcd", "kubernetes-server=1.34", "kubernetes-client=1.34")
RBAC = Path(__file__).parents[1] / "deploy" / "rbac.yaml"
CRDS = api_path("apiextensions.k8s.io/v1", "customresourcedefinitions")
MEMBERS = [
    f"{team}-{role}" for team in ("blue", "red", "green", "marketing") for role in ("lead", "dev", "viewer")
]
# Each account's user name, uid and group, as in the API server's token file.
ACCOUNTS = {
    "admin": "admin,admin,system:masters",
    "portal": "system:serviceaccount:tenantry:tenantry,portal",
    **{member: f"{member},{member}" for member in MEMBERS},
}
# Not the node lifecycle controller, which would taint Nodes without a kubelet as unreachable.
CONTROLLERS = (
    "namespace,serviceaccount,garbagecollector,clusterrole-aggregation,resourcequota,"
    "deployment,replicaset,daemonset,job,disruption,taint-eviction-controller"
)


@contextmanager
def control_plane(state: Path, *, plugins: bool = True, port: int | None = None) -> Iterator["Cluster"]:
    """Run a cluster whose data lives in `state`.

    `plugins` switches on PodNodeSelector and PodTolerationRestriction, as on OpenShift and AKS.
    """
    with Processes(state.resolve()) as processes:
        cluster = Cluster(processes, port or free_port(), plugins)
        cluster.start()
        with closing(cluster.admin):
            yield cluster


class Cluster:
    def __init__(self, processes: Processes, port: int, plugins: bool) -> None:
        self.processes, self.port, self.plugins = processes, port, plugins
        self.state = processes.state
        self.url = f"https://127.0.0.1:{port}"
        self.programs = conda_bin(*PACKAGES)
        self.store = f"http://127.0.0.1:{free_port()}"

    def kubeconfig(self, account: str = "portal") -> Path:
        """`admin` may do anything, `portal` what deploy/rbac.yaml allows, and MEMBERS nothing."""
        return self.state / f"{account}.kubeconfig"

    def client(self, account: str) -> Kubernetes:
        return Kubernetes(self.kubeconfig(account), timeout=60)

    @cached_property
    def admin(self) -> Kubernetes:
        return self.client("admin")

    def kubectl(self, *arguments: str | Path, account: str = "admin", stdin: str = "") -> str:
        options = [f"--kubeconfig={self.kubeconfig(account)}", f"--cache-dir={self.state / 'cache'}"]
        command = [self.programs / "kubectl", *options, *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def add_nodes(self, nodes: Iterable[str | Object]) -> None:
        """Register Nodes, each a name or what `node` returns. Those that exist are left as they are."""
        known = {each["metadata"]["name"] for each in self.admin.list(NODES, metadata_only=True)}
        bodies = [node(each) if isinstance(each, str) else each for each in nodes]
        new = [body for body in bodies if body["metadata"]["name"] not in known]
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda body: self.admin.create(NODES, body), new))

    def install_crd(self, source: Path | Object) -> None:
        """Install a CustomResourceDefinition, without its conversion webhook, and wait until it is served."""
        crd = yaml.load(source.read_bytes(), yaml.CSafeLoader) if isinstance(source, Path) else source
        name, spec = crd["metadata"]["name"], crd["spec"] | {"conversion": {"strategy": "None"}}
        body = {"apiVersion": crd["apiVersion"], "kind": crd["kind"], "metadata": {"name": name}}
        body["metadata"]["annotations"] = crd["metadata"].get("annotations", {})
        self.admin.apply(f"{CRDS}/{name}", body | {"spec": spec}, force=True)
        version = next(version["name"] for version in spec["versions"] if version["served"])
        path = api_path(f"{spec['group']}/{version}", spec["names"]["plural"])
        self._wait("kube-apiserver", lambda: self.admin.get(path))

    def start(self) -> None:
        peer = f"http://127.0.0.1:{free_port()}"
        self._run(
            "etcd",
            data_dir="etcd",
            unsafe_no_fsync="true",
            initial_cluster=f"default={peer}",
            listen_client_urls=self.store,
            advertise_client_urls=self.store,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
        )
        self.start_api_server()
        self.kubectl("apply", "--server-side", "--filename", RBAC)
        shared = {"kubeconfig": self.kubeconfig("admin"), "leader_elect": "false", "secure_port": 0}
        self._run("kube-scheduler", **shared)
        self._run("kube-controller-manager", **shared, controllers=CONTROLLERS, flex_volume_plugin_dir="flex")
        role = api_path("rbac.authorization.k8s.io/v1", "clusterroles", name="tenantry")
        self._wait("kube-controller-manager", lambda: self.admin.get(role).get("rules"))

    def start_api_server(self) -> None:
        """Also ends an outage that `processes.stop("kube-apiserver")` began."""
        tokens = self.state / "tokens.csv"
        if not tokens.exists():
            tokens.write_text("".join(f"{secrets.token_hex(24)},{user}\n" for user in ACCOUNTS.values()))
        confining = ",PodNodeSelector,PodTolerationRestriction" if self.plugins else ""
        self._run(
            "kube-apiserver",
            etcd_servers=self.store,
            bind_address="127.0.0.1",
            secure_port=self.port,
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",  # it refuses a loopback address
            cert_dir=".",  # the server makes its own certificate and key
            token_auth_file=tokens,
            anonymous_auth="false",
            authorization_mode="Node,RBAC",
            service_account_issuer=self.url,
            service_account_key_file="apiserver.key",
            service_account_signing_key_file="apiserver.key",
            service_cluster_ip_range="10.96.0.0/24",
            enable_admission_plugins=f"NodeRestriction{confining}",
            disable_admission_plugins="TaintNodesByCondition",  # nothing here would lift "not-ready"
            profiling="false",
        )
        self._wait("kube-apiserver", (self.state / "apiserver.key").exists)
        for account, line in zip(ACCOUNTS, tokens.read_text().splitlines(), strict=True):
            self._write_kubeconfig(account, token=line.partition(",")[0])
        self._wait("kube-apiserver", lambda: self.admin.get("/api/v1/namespaces/default"))
        # The last of what a new API server sets up.
        bindings = api_path("rbac.authorization.k8s.io/v1", "rolebindings", "kube-public")
        self._wait("kube-apiserver", lambda: self.admin.list(bindings))

    def _write_kubeconfig(self, account: str, token: str) -> None:
        authority = base64.b64encode((self.state / "apiserver.crt").read_bytes()).decode()
        server = {"server": self.url, "certificate-authority-data": authority}
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": server}],
            "users": [{"name": account, "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": account}}],
        }
        self.kubeconfig(account).touch(mode=0o600)
        self.kubeconfig(account).write_text(json.dumps(content, indent=2))

    def _run(self, program: str, **flags: object) -> None:
        arguments = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
        self.processes.start(program, self.programs / program, *arguments)

    def _wait(self, program: str, ready: Callable[[], object]) -> None:
        def answers() -> object:
            try:
                return ready()
            except TargetError:
                return False

        self.processes.wait(program, answers)


def node(
    name: str,
    *,
    labels: Mapping[str, str] | None = None,
    taints: Iterable[Object] = (),
    role: str = "worker",
    cpus: int = 32,
    memory_gib: int = 128,
    gpus: int = 0,
    system_uuid: str | None = None,
) -> Object:
    """A ready Node, as its kubelet would register it."""
    usual = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        f"node-role.kubernetes.io/{role}": "",
    }
    capacity = {"cpu": str(cpus), "memory": f"{memory_gib}Gi", "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {**usual, **(labels or {})}},
        "spec": {"taints": list(taints)},
        "status": {
            "capacity": capacity | ({"nvidia.com/gpu": str(gpus)} if gpus else {}),
            "conditions": [{"type": "Ready", "status": "True", "reason": "Sandbox"}],
            "nodeInfo": {"systemUUID": system_uuid or str(uuid.uuid5(uuid.NAMESPACE_DNS, name))},
        },
    }
