"""Release 0.1 runs a site on real back ends, and this release takes it over as the manual says."""

import gzip
import json
import os
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
import requests
import yaml

from sandbox import cray
from sandbox.kubernetes import control_plane
from sandbox.portal import CHECKOUT, eventually
from sandbox.proxy import Proxy
from tests.install.user import sign_in
from tests.upgrade import old_site
from tests.upgrade.answers import ALL, LATER_OPERATIONS, allow_for_replanning, answers, losses
from tests.upgrade.old_site import row

RESOURCES = f"resources/{ALL}"


@contextmanager
def pages_only(portal):
    """With no worker, so that nothing changes while it is read."""
    command = [*portal.program, "serve", "--only=web", f"--port={portal.port}"]
    portal.processes.start("portal", *command, env=portal.env)
    portal.processes.wait("portal", lambda: requests.get(f"{portal.url}/readyz", timeout=5).ok)
    yield
    portal.stop()


def freeze(backup, said):
    """Write the files that test_frozen_site.py reads."""
    database = backup.suffix.removeprefix(".")
    content = json.dumps({"at": datetime.now(UTC).isoformat(), "answers": said}).encode()
    for name, data in ((f"{database}.backup.gz", backup.read_bytes()), (f"{database}.json.gz", content)):
        (old_site.FOLDER / name).write_bytes(gzip.compress(data))


def statuses(page):
    return {one["id"]: one["status"] for one in page["results"]}


@pytest.fixture
def cluster(hsm, cloud, tmp_path):
    with control_plane(tmp_path / "cluster") as cluster:
        old_site.add_machines(cluster, hsm, cloud)
        cray.install(cluster)
        with cray.operators(cluster, hsm.url):
            yield cluster


def test_a_site_upgrades_and_carries_on(serve, cluster, hsm, cloud, https, webhook_server, pg_programs):
    env = {"TENANTRY_WEBHOOK_ALLOW": "127.0.0.1", "TENANTRY_API_RATE": "10000"}
    with Proxy() as proxy, serve(env, program=old_site.old_program()) as portal:
        people = old_site.build(portal, proxy, cluster, hsm, cloud, https, webhook_server)
        admin = people["site-admin"]

        def get(path):
            return admin.send("GET", path).json()

        portal.stop()
        with pages_only(portal):
            said = answers(get)
        exported, backup = portal.run("export"), Path(portal.run("backup", "backups").strip())
        if os.environ.get("TEST_FREEZE"):
            freeze(portal.processes.state / backup, said)

        portal.program = CHECKOUT
        with pytest.raises(RuntimeError, match="Then run `tenantry migrate`"):
            portal.run("export")
        portal.run("migrate")
        assert list(losses(yaml.safe_load(exported), yaml.safe_load(portal.run("export")))) == []
        assert LATER_OPERATIONS or portal.run("export") == exported
        with pages_only(portal):
            now = {path: get(path) for path in said}
            allow_for_replanning(said, now)
            assert list(losses(said, now)) == []
            sign_in(portal.url, "climate-lead", portal.passwords["climate-lead"])

        proxy.calls.clear()
        portal.start()
        with pytest.raises(RuntimeError, match="Not all is live"):  # a booking, a move and a lease wait
            portal.run("sync")
        assert proxy.calls
        assert [(call.method, call.path) for call in proxy.calls if call.writes] == []
        assert statuses(get(RESOURCES)) == statuses(said[RESOURCES])

        if LATER_OPERATIONS:  # they have voided the first of this request's two approvals
            half_approved = row(admin, "requests/", reason="A larger assembly")
            people["approver"].approve(admin.get(f"requests/{half_approved['id']}/"))
        carry_on(admin, people["climate-lead"], cluster, hsm)
        assert "Traceback" not in portal.log, portal.log


def carry_on(admin, lead, cluster, hsm):
    """Finish what the old release left unfinished, and undo something that it did."""

    def request(reason):
        return admin.get(f"requests/{row(admin, 'requests/', reason=reason)['id']}/")

    def nodes_of(pool):
        selector = f"--selector=tenantry.node-restriction.kubernetes.io/pool={pool}"
        return cluster.kubectl("get", "nodes", selector, "--output=name").replace("node/", "").split()

    for reason in ("A new colleague", "A staging copy", "A larger assembly"):
        assert admin.approve(request(reason))["state"] == "approved"
    admin.wait_live(request("A staging copy"))
    assert nodes_of("climate.staging") == ["worker8"]
    eventually(lambda: len(hsm.members("genomics")) == 4)

    undo = lead.post(f"requests/{request('Grow the viewer')['id']}/undo/")
    admin.wait_live(admin.approve(admin.get(f"requests/{undo['request']}/")))
    assert nodes_of("climate.web") == ["worker2"]

    admin.approve(request("We forgot a pod"))
    eventually(lambda: "deletionTimestamp" in cluster.kubectl("get", "pods", "-Aojson"))

    cluster.add_nodes(["worker11"])
    eventually(lambda: nodes_of("genomics.flows") == ["worker11", "worker5"])
