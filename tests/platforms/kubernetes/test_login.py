"""Kubeconfigs whose logins expire, on the real API server."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from platforms.kubernetes.client.api import Kubernetes
from sync.drivers.errors import Cause, TargetError

API = "client.authentication.k8s.io/v1"


@pytest.fixture
def token(cluster):
    return json.loads(cluster.kubeconfig().read_text())["users"][0]["user"]["token"]


@pytest.fixture
def connect(cluster, tmp_path):
    def connect(user, timeout=30):
        content = json.loads(cluster.kubeconfig().read_text())
        content["users"][0]["user"] = user
        (tmp_path / "kubeconfig").write_text(json.dumps(content))
        return Kubernetes(tmp_path / "kubeconfig", timeout=timeout)

    return connect


@pytest.fixture
def plugin(tmp_path):
    def write(script):
        (tmp_path / "plugin").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "plugin").chmod(0o700)
        return {"exec": {"apiVersion": API, "command": "./plugin", "env": [{"name": "LOG", "value": "runs"}]}}

    return write


def skip_ahead(monkeypatch, seconds):
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + seconds)


def test_a_plugin_runs_once_for_each_token(connect, plugin, token, tmp_path, monkeypatch):
    status = {"token": token, "expirationTimestamp": f"{datetime.now(UTC) + timedelta(minutes=4):%FT%TZ}"}
    client = connect(plugin(f"echo $KUBERNETES_EXEC_INFO >> $LOG; echo '{json.dumps({'status': status})}'"))
    for runs in (1, 2):
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(lambda _: client.check(), range(4))) == [[]] * 4
        assert (tmp_path / "runs").read_text().count('"interactive":false') == runs
        skip_ahead(monkeypatch, 200)

    plugin("exit 3")
    assert client.check() == ["The kubeconfig's exec plugin plugin failed with status 3."]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("sleep 600 & wait", Cause.TIMEOUT),
        ("echo s3cret; echo s3cret >&2; exit 1", Cause.LOGIN),
        ("echo s3cret", Cause.LOGIN),
        ("""echo '{"status": {"clientKeyData": "s3cret"}}'""", Cause.LOGIN),
    ],
)
def test_a_plugin_that_hangs_or_fails_is_named_and_not_quoted(connect, plugin, caplog, script, cause):
    with pytest.raises(TargetError, match="exec plugin") as raised:
        connect(plugin(script), timeout=0.2 if cause is Cause.TIMEOUT else 30)
    assert raised.value.cause is cause
    assert "s3cret" not in f"{raised.value}{caplog.text}"


def test_a_plugin_may_give_a_client_certificate(cluster, connect, plugin, tmp_path):
    pair = {"clientCertificateData": "apiserver.crt", "clientKeyData": "apiserver.key"}
    status = {key: (cluster.state / name).read_text() for key, name in pair.items()}
    (tmp_path / "credential").write_text(json.dumps({"status": status}))
    sent = connect(plugin("cat credential"))._pool.connection_pool_kw
    assert [Path(sent[name]).read_text() for name in ("cert_file", "key_file")] == list(status.values())


def test_a_token_file_is_read_again(connect, token, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("lapsed\n")
    client = connect({"tokenFile": "token"})
    assert "refused the login" in client.check()[0]
    (tmp_path / "token").write_text(f"{token}\n")
    skip_ahead(monkeypatch, 60)
    assert client.check() == []


def test_an_auth_provider_is_refused(connect):
    with pytest.raises(TargetError, match="Use an exec plugin"):
        connect({"auth-provider": {"name": "oidc"}})
