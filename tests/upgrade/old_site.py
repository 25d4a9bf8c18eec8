"""A small site with every kind of record, made by an earlier release on the sandbox's back ends."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from core import hostlist
from sandbox.demo import tell_story
from sandbox.kubernetes import node
from sandbox.portal import eventually
from sandbox.tools import CACHE, Unavailable, installing
from tests.fixtures.git import target_behind
from tests.fixtures.webhook import KEY
from tests.manual import ROOT
from tests.platforms.kubernetes.test_placement import VERSION, loose_crd

FOLDER = Path(__file__).with_name("0.1")
COMMIT = "be52f82"
ACCOUNTS = {"site-admin": "admin", "approver": "approver", "climate-lead": None, "genomics-lead": None}


def old_program():
    """The `tenantry` of release 0.1, from this repository's history."""
    prefix = CACHE / f"tenantry-{COMMIT}"
    with installing(prefix) as needed:
        if needed:
            source = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
            if source.returncode:
                raise Unavailable(f"Needs a clone whose history goes back to {COMMIT}.")
            subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
            with TemporaryDirectory() as folder:
                subprocess.run(["tar", "-x", "-C", folder], input=source.stdout, check=True)
                packages = [f"{folder}[postgres]", "ruamel.yaml"]  # which that release did not declare
                subprocess.run([prefix / "bin" / "pip", "install", "--quiet", *packages], check=True)
    return [prefix / "bin" / "tenantry"]


def add_machines(cluster, hsm, cloud):
    cluster.add_nodes(hostlist.expand("worker[1-10]"))
    cluster.add_nodes(node(f"compute{n}", labels={"openstack-compute-node": "enabled"}) for n in (1, 2))
    cluster.kubectl("create", "namespace", "openshift-monitoring")
    cluster.install_crd(loose_crd("config.openshift.io", "ClusterVersion", "clusterversions", "Cluster"))
    kind = {"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion"}
    status = {"history": [{"state": "Completed", "version": "4.16.0"}]}
    cluster.admin.apply(VERSION, kind | {"metadata": {"name": "version"}, "status": status})
    hsm.add_nodes(hostlist.expand("x3000c0s[19-20]b[0-3]n0"))
    for name in ("climate-lead", "climate-dev", "climate-guest"):
        cloud.add_user(name)


def build(portal, proxy, cluster, hsm, cloud, git, receiver):
    """The portal reaches every target through the proxy. Returns each person's API."""
    credentials = portal.credentials
    (credentials / "k8s.kubeconfig").write_text(proxy.kubeconfig(cluster.kubeconfig()))
    (credentials / "clouds.yaml").write_text(proxy.clouds_yaml(cloud.clouds_yaml, *cloud.ports.values()))
    (credentials / "helpdesk.key").write_text(KEY)
    addresses = {
        "git": target_behind(proxy, git, credentials)["url"],
        "hsm": proxy.before(hsm.url),
        "webhook": f"http://127.0.0.1:{receiver.server_port}/hook",
    }
    people = {name: portal.account(name, role) for name, role in ACCOUNTS.items()}
    tell_story(FOLDER / "site.yaml", people, addresses)
    _leave_work_unfinished(people["site-admin"], people["approver"], people["genomics-lead"], cluster)
    return people


def row(api, path, **fields):
    [found] = [one for one in api.rows(path) if fields.items() <= one.items()]
    return found


def _leave_work_unfinished(admin, approver, lead, cluster):
    """An overdue lease with an eviction asked for, a move half done, half an approval, and two holds."""
    sprint = {"tenant": "genomics", "name": "sprint"}
    cluster.kubectl("run", "forgotten", "--namespace=genomics-sprint", "--image=example.org/work")
    approver.approve(lead.ask({"kind": "pool", **sprint, "ends": _in(seconds=10)}, reason="Ending early"))
    eventually(lambda: row(admin, "pools/", name="sprint")["phase"] == "overdue")
    lead.ask({"kind": "eviction", **sprint}, reason="We forgot a pod")

    pools = {"source": "genomics/assembly", "destination": "genomics/flows"}
    filed = admin.post("moves/", **pools, nodes="x3000c0s20b1n0", names="worker11")
    admin.approve(admin.get(f"requests/{filed['request']}/"))
    eventually(lambda: [move["stage"] for move in admin.rows("moves/")] == ["provisioning"])

    larger = row(admin, "requests/", reason="A larger assembly")
    approver.approve(approver.post(f"requests/{larger['id']}/refresh/"))
    for path, name in (("pools/", "vms"), ("nodes/", "worker9")):
        held = row(admin, path, name=name)
        approver.post(f"{path}{held['id']}/hold/", reason="Being looked at", until=_in(days=30))
    eventually(lambda: not admin.rows("resources/", status="syncing"))


def _in(**span):
    return (datetime.now(UTC) + timedelta(**span)).isoformat()
