"""Probes, metrics, logs, remote `apply`, and backup and restore, on a real `tenantry serve`."""

import json
import os
import subprocess
from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from portal.models import Heartbeat
from sandbox.portal import API, CHECKOUT, Portal, eventually
from sandbox.processes import Processes
from tests.fixtures.portal import ON_POSTGRES


@pytest.fixture(scope="module")
def running(serve):
    with serve({"TENANTRY_LOG_FORMAT": "json"}) as portal:
        portal.admin = portal.account("site-admin", "admin")
        yield portal


@pytest.mark.django_db
def test_readiness_covers_the_worker_and_ignores_the_host_name(client):
    def statuses():
        return [
            client.get(path, HTTP_HOST="10.0.0.7").status_code for path in ("/livez", "/readyz", "/healthz")
        ]

    Heartbeat.objects.create(at=timezone.now() - timedelta(minutes=1))
    assert statuses() == [200, 200, 503]
    Heartbeat.objects.update(at=timezone.now())
    assert statuses() == [200, 200, 200]


def test_metrics_are_for_staff_and_count_what_is_there(site):
    site.add_tenants()
    site.file({"kind": "tenant", "name": "green"})
    assert site.api("blue-lead").get("/metrics").status_code == 403
    text = site.api("approver", read_only=True).get("/metrics", HTTP_ACCEPT="text/plain").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert values["tenantry_requests", "pending"] == values["tenantry_requests", "approved"] == 1
    assert values["tenantry_events_total", "request.filed"] == 2
    assert values["tenantry_frozen",] == 0


def test_one_id_runs_through_the_log_from_the_call_to_the_write(running, hsm):
    hsm.add_nodes(["x3000c0s1b0n0"])
    running.admin.apply({"kind": "target", "name": "cray", "type": "hsm", "url": hsm.url, "offer": "all"})
    request = running.admin.apply(
        {"kind": "tenant", "name": "red"},
        {"kind": "pool", "tenant": "red", "name": "hpc", "target": "cray", "count": 1},
    )

    def logged():
        entries = [json.loads(line) for line in running.log.splitlines() if line.startswith("{")]
        ours = [
            entry.get("action", entry["message"])
            for entry in entries
            if entry.get("request") == request["id"]
        ]
        assert {"POST /api/v1/requests/", "request.approved", "resource.written", "request.live"} <= set(ours)
        return True

    eventually(logged)
    assert running.admin.token not in running.log


def test_apply_works_on_a_remote_portal(running, tmp_path):
    def apply(spec, *options, token=running.admin.token, url=running.url):
        env = os.environ | {"TENANTRY_TOKEN": token, "TENANTRY_HOME": str(tmp_path / "none")}
        command = [*CHECKOUT, "apply", "-", "--url", url, *options]
        done = subprocess.run(command, input=spec, env=env, capture_output=True, text=True, timeout=120)
        return done.returncode, done.stdout + done.stderr

    blue = "- {kind: tenant, name: blue, quota: {nodes: 4}}"
    assert apply(blue, "--dry-run")[1].startswith("+ tenant blue")
    assert not running.admin.rows("tenants/", name="blue")
    status, output = apply(blue, "--approve", "--wait")
    assert (status, output.endswith("is live.\n")) == (0, True), output
    assert running.admin.rows("tenants/", name="blue")[0]["quota"] == {"nodes": 4}
    assert not (tmp_path / "none").exists()

    for (status, output), cause in [
        (apply("{kind: tenant, name: blue, qouta: 1}"), "Did you mean quota"),
        (apply("{kind: tenant, name: green}", "--wait", "--timeout=0"), "is pending"),
        (apply(blue, token="wrong"), "unknown, expired or revoked"),
        (
            apply(blue, url="no-scheme"),
            "must start with https",
        ),
    ]:
        assert (status, cause in output) == (1, True), output


def test_a_backup_restores_into_a_frozen_site(running, tmp_path, request):
    env = {}
    if ON_POSTGRES:
        server = request.getfixturevalue("postgres_server")
        running.env["PATH"] = f"{server.bin}{os.pathsep}{os.environ['PATH']}"
        env = {"PATH": running.env["PATH"], "DATABASE_URL": server.create_database()}
    running.admin.apply({"kind": "tenant", "name": "kept"})
    backup = running.run("backup", tmp_path / "backups").strip()
    running.admin.apply({"kind": "tenant", "name": "later"})
    assert os.stat(backup).st_mode & 0o077 == 0
    with pytest.raises(RuntimeError, match="is not empty"):
        running.run("restore", backup)

    with Processes(tmp_path / "restored") as processes:
        restored = Portal(processes, env)
        with pytest.raises(RuntimeError, match=r"not a backup|pg_restore failed"):
            restored.run("restore", __file__)
        restored.run("restore", backup)
        restored.start()
        admin = API(restored.url, running.admin.token)
        assert {"kept", "later"} & {tenant["name"] for tenant in admin.rows("tenants/")} == {"kept"}
        assert admin.get("site/")["installation"] == running.admin.get("site/")["installation"]
        assert admin.get("site/")["frozen"].startswith("Restored")
