"""TAPMS's admission webhook, which the real API server calls: it sets `spec.state` and checks xnames."""

import base64
import json
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from platforms.kubernetes.client.api import Object, api_path
from sandbox.cray.tapms import EXCLUSIVE, TENANTS, is_deployed
from sandbox.hsm.client import Client
from sandbox.kubernetes import Cluster
from sync.drivers.errors import TargetError

REGISTRATION = api_path("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations", name="tapms")


def state_of(tenant: Object) -> str:
    if "deletionTimestamp" in tenant["metadata"]:
        return "Deleting"
    if not tenant["spec"].get("state"):
        return "New"
    return "Deployed" if is_deployed(tenant) else "Deploying"


class Handler(BaseHTTPRequestHandler):
    server: "Webhook"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.unreachable:
            self.close_connection = True
            return
        request = review.pop("request")
        self.server.versions[request["userInfo"]["username"]] = request["requestKind"]["version"]
        reply = json.dumps(
            review | {"response": {"uid": request["uid"], **self.server.verdict(request["object"])}}
        )
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())


class Webhook(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, cluster: Cluster, hsm: Client) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.cluster, self.hsm = cluster, hsm
        self.versions: dict[str, str] = {}  # the API version in which each account last wrote
        self.unreachable = False  # a fault: calls get no answer
        self.hook_failure = ""  # a fault: a blocking hook of the site's says no
        # The API server's own certificate is good for loopback, and saves making another.
        self.certificate = cluster.state / "apiserver.crt"
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate, cluster.state / "apiserver.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True)

    def handle_error(self, *call: object) -> None:
        """The API server drops its connections as it pleases, and reports a failed call itself."""

    def verdict(self, tenant: Object) -> Object:
        if denial := next(self.objections(tenant), self.hook_failure):
            return {"allowed": False, "status": {"code": 403, "message": denial}}
        patch = json.dumps([{"op": "add", "path": "/spec/state", "value": state_of(tenant)}])
        return {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}

    def objections(self, tenant: Object) -> Iterator[str]:
        deployed = {each["type"]: each for each in tenant.get("status", {}).get("tenantresources", ())}
        for entry in tenant["spec"]["tenantresources"]:
            kind, xnames, exclusive = entry["type"], set(entry["xnames"]), entry["enforceexclusivehsmgroups"]
            if kind in ("compute", "application"):
                fit = self.hsm("GET", f"/State/Components?type=Node&role={kind}")["Components"]
                if unfit := xnames - {each["ID"] for each in fit}:
                    yield f"HSM lists no {kind} node {', '.join(sorted(unfit))}"
            for label, group in self.hsm.groups().items():
                rival = group.get("exclusiveGroup") == EXCLUSIVE and label != entry.get("hsmgrouplabel")
                if exclusive and rival and (held := xnames.intersection(group["members"]["ids"])):
                    yield f"another exclusive group holds {', '.join(sorted(held))}"
            if deployed.get(kind, entry)["enforceexclusivehsmgroups"] != exclusive:
                yield "enforceexclusivehsmgroups can't be changed"

    @contextmanager
    def serving(self) -> Iterator[None]:
        rule = {"apiGroups": ["tapms.hpe.com"], "apiVersions": ["*"], "resources": ["tenants"]}
        webhook = {
            "name": "tenant.tapms.hpe.com",
            "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{self.server_port}/",
                "caBundle": base64.b64encode(self.certificate.read_bytes()).decode(),
            },
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        with self:
            threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
            self.cluster.admin.apply(
                REGISTRATION, kind | {"metadata": {"name": "tapms"}, "webhooks": [webhook]}
            )
            self.cluster.processes.wait("kube-apiserver", self.is_called)
            try:
                yield
            finally:
                self.cluster.admin.delete(REGISTRATION)
                self.shutdown()

    def is_called(self) -> bool:
        spec = {"tenantname": "probe", "childnamespaces": [], "tenantresources": []}
        probe = {"apiVersion": "tapms.hpe.com/v1alpha3", "kind": "Tenant", "metadata": {"name": "probe"}}
        with suppress(TargetError):  # the API server may still be calling an earlier run's port
            return "state" in self.cluster.admin.create(TENANTS, probe | {"spec": spec}, dry_run=True)["spec"]
        return False
