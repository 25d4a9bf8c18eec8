"""Sync on the real API server, beside kubectl and beside bare HTTP that sends the same patches."""

import hashlib
import http.client
import json
import shutil
import ssl
import statistics
import threading
from base64 import b64decode
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from bench import measure
from bench.site import DAY, Site, empty_site
from sandbox.kubernetes import Cluster, control_plane, node
from sandbox.portal import Json
from sandbox.proxy import delaying

COUNT = 1000
NAMES = [f"n{number:04}" for number in range(COUNT)]
KEY = "example.org/pool"
THEIRS = {"key": "example.org/theirs", "effect": "PreferNoSchedule"}
TAINT = {"key": KEY, "value": "blue", "effect": "NoSchedule"}
POOL = {"kind": "pool", "tenant": "blue", "name": "large", "target": "k8s"}
ROUND_TRIP = 0.02


def realistic(name: str, part: str) -> Json:
    """A Node of about 7 KB, as kubelets report them."""
    digests = [hashlib.sha256(bytes([number])).hexdigest() for number in range(25)]
    labels = {f"example.org/feature-{number}": "true" for number in range(12)}
    made = node(name, labels=labels | {"part": part}, taints=[THEIRS])
    made["metadata"]["annotations"] = {
        f"example.org/note-{n}": digest for n, digest in enumerate(digests[:5])
    }
    made["status"]["images"] = [
        {
            "names": [f"images.example/app{n}@sha256:{digest}", f"images.example/app{n}:1.{n}"],
            "sizeBytes": 10**8,
        }
        for n, digest in enumerate(digests)
    ]
    return made


class ByHand:
    def __init__(self, cluster: Cluster, kubeconfig: Path) -> None:
        self.cluster, self.kubeconfig = cluster, kubeconfig
        config = yaml.safe_load(kubeconfig.read_text())
        server = config["clusters"][0]["cluster"]
        self.address = urlsplit(server["server"]).netloc
        self.tls = ssl.create_default_context(cadata=b64decode(server["certificate-authority-data"]).decode())
        self.authorization = f"Bearer {config['users'][0]['user']['token']}"

    def label(self) -> None:
        items = [
            {"apiVersion": "v1", "kind": "Node", "metadata": {"name": n, "labels": {KEY: "blue"}}}
            for n in NAMES
        ]
        listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        self._kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=listing)

    def label_and_taint(self) -> None:
        self.label()
        self._kubectl("taint", "nodes", "-l", "part=large", f"{KEY}=blue:NoSchedule")

    def patch(self, *, join: bool) -> None:
        """The floor: eight kept connections, no reading, no care for what others write meanwhile."""
        value = "blue" if join else None
        metadata = {"labels": {KEY: value}, "annotations": {"example.org/owner": value}}
        body = json.dumps({"metadata": metadata, "spec": {"taints": [THEIRS, TAINT] if join else [THEIRS]}})
        headers = {"Authorization": self.authorization, "Content-Type": "application/merge-patch+json"}
        local = threading.local()

        def send(name: str) -> None:
            if not hasattr(local, "connection"):
                local.connection = http.client.HTTPSConnection(self.address, context=self.tls)
            local.connection.request("PATCH", f"/api/v1/nodes/{name}", body, headers)
            reply = local.connection.getresponse()
            if reply.read() and reply.status != 200:
                raise RuntimeError(f"Patching {name} gave {reply.status}.")

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(send, NAMES))

    def _kubectl(self, *arguments: str, stdin: str = "") -> None:
        self.cluster.kubectl("--kubeconfig", self.kubeconfig, *arguments, stdin=stdin)


def run(state: Path) -> None:
    with control_plane(state / "cluster") as cluster:
        cluster.add_nodes(realistic(name, "large") for name in NAMES)
        cluster.add_nodes(realistic(f"s{number}", "small") for number in range(4))
        measure.heading("Kubernetes sync", "Work", "kubectl", "Bare HTTP", "Tenantry")
        admin, portal = cluster.kubeconfig("admin"), cluster.kubeconfig()
        with _connected(state / "near", portal) as site:
            _large_pool("Put 1,000 Nodes in a pool", site, ByHand(cluster, admin), runs=5)
            _with_a_large_pool(site, ByHand(cluster, admin))
        address = ByHand(cluster, admin).address
        with delaying(int(address.rpartition(":")[2]), ROUND_TRIP) as port:
            far = [state / f"far-{config.name}" for config in (admin, portal)]
            for source, copy in zip((admin, portal), far, strict=True):
                copy.write_text(source.read_text().replace(address, f"127.0.0.1:{port}"))
            with _connected(state / "far", far[1]) as site:
                _large_pool("The same, with 20 ms more a round trip", site, ByHand(cluster, far[0]), runs=1)


@contextmanager
def _connected(state: Path, kubeconfig: Path) -> Iterator[Site]:
    with empty_site(state, "SQLite") as site:
        shutil.copy(kubeconfig, site.portal.credentials / "k8s")
        site.connect(name="k8s", type="kubernetes", credentials="k8s")
        site.approval_to_live({"kind": "tenant", "name": "blue"})
        yield site


def _large_pool(work: str, site: Site, by_hand: ByHand, runs: int) -> None:
    kubectl, bare, ours = [], [], []
    for _ in range(runs):
        kubectl.append(measure.once(by_hand.label_and_taint))
        by_hand.patch(join=False)
        bare.append(measure.once(lambda: by_hand.patch(join=True)))
        by_hand.patch(join=False)
        ours.append(site.approval_to_live(POOL | {"nodes": NAMES}))
        taints = [
            one["spec"]["taints"] for one in by_hand.cluster.admin.list("/api/v1/nodes", labels="part=large")
        ]
        if not all(len(pair) == 2 and THEIRS in pair for pair in taints):
            raise RuntimeError("The pool is live, and a Node lacks our taint or the other one.")
        site.approval_to_live(POOL | {"remove": True})
    slow, floor, took = map(statistics.median, (kubectl, bare, ours))
    measure.row(
        work,
        measure.shown(slow),
        measure.shown(floor),
        f"{measure.beside(took, slow)}, {took / floor:.2f} of bare",
    )


def _with_a_large_pool(site: Site, by_hand: ByHand) -> None:
    site.approval_to_live(POOL | {"nodes": NAMES})
    kubectl = measure.median(by_hand.label, 3, 1)
    ours = float(site.inside("time_pass('k8s')"))
    measure.row("A pass with nothing to change", measure.shown(kubectl), "", measure.beside(ours, kubectl))
    command = measure.median(lambda: site.portal.run("sync"), 3, 0)
    measure.row("`tenantry sync`, with start-up and discovery", "", "", measure.beside(command, kubectl))
    small = POOL | {"name": "small"}
    for interval, work in (
        (DAY, "A 4-node pool, approval to live (p95 of 20)"),
        (1, "The same, amid full passes"),
    ):
        site.approval_to_live({"kind": "target", "name": "k8s", "interval": interval})
        times = []
        for _ in range(20):
            times.append(site.approval_to_live(small | {"count": 4}, every=measure.PACE))
            site.approval_to_live(small | {"remove": True})
        measure.row(work, "", "", measure.shown(sorted(times)[18]))
    site.approval_to_live(POOL | {"remove": True})
    by_hand.patch(join=False)
