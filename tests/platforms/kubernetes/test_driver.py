import base64
import contextlib
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3

from platforms.kubernetes.client import api as driver
from platforms.kubernetes.client.api import NODES, Kubernetes, Right, api_path
from sandbox.kubernetes import node
from sandbox.portal import eventually
from sandbox.processes import free_port
from sync.drivers.errors import Cause, TargetError


def cause_of(call, *arguments, **options):
    with pytest.raises(TargetError) as raised:
        call(*arguments, **options)
    return raised.value.cause


@pytest.fixture
def portal(cluster):
    names = [f"driver{number}" for number in range(5)]
    cluster.add_nodes(node(name, labels={"test": "driver"}) for name in names)
    with cluster.client("portal") as client:
        yield client
    for name in names:
        cluster.admin.delete(f"{NODES}/{name}")


@pytest.fixture
def altered(cluster, tmp_path):
    """A client whose kubeconfig is the portal's, with some settings changed."""

    def connect(server=None, user=None, **options):
        content = json.loads(cluster.kubeconfig().read_text())
        if server:
            content["clusters"][0]["cluster"] = {"server": server}
        content["users"][0]["user"] |= user or {}
        (tmp_path / "altered").write_text(json.dumps(content))
        return Kubernetes(tmp_path / "altered", **options)

    return connect


@pytest.fixture
def answering(altered):
    """A client of a server that sends the given bytes, whatever it is asked."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(ConnectionError):  # the client may have given up
                for part in server.parts:
                    self.wfile.write(part)
                    time.sleep(0.05)

    def connect(*parts, **options):
        server.parts = parts
        return altered(f"http://127.0.0.1:{server.server_port}", **options)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield connect
        server.shutdown()


def test_lists_every_page_over_one_connection(portal, monkeypatch):
    monkeypatch.setattr(driver, "PAGE_SIZE", 2)
    assert len(portal.list(NODES, labels="test=driver")) == 5
    assert ["status" in n for n in portal.list(NODES, labels="test=driver", metadata_only=True)] == [
        False
    ] * 5
    assert portal.list(NODES, labels="test=none", metadata_only=True) == []
    assert portal._pool.connection_from_url(portal.address).num_connections == 1


def test_writes_and_their_refusals(portal):
    path = f"{NODES}/driver0"
    stale = {"resourceVersion": portal.get(path)["metadata"]["resourceVersion"]}
    portal.merge(path, {"metadata": {"labels": {"dry": "1"}}}, dry_run=True)
    written = portal.merge(path, {"metadata": {"labels": {"wet": "1"}}})
    assert written["metadata"]["labels"].keys() & {"dry", "wet"} == {"wet"}
    assert cause_of(portal.merge, path, {"metadata": stale | {"labels": {"a": "b"}}}) is Cause.CONFLICT
    assert cause_of(portal.merge, path, {"spec": {"tants": []}}) is Cause.REFUSED
    assert cause_of(portal.apply, path, node("driver0") | {"spec": {"tants": []}}) is Cause.REFUSED
    assert cause_of(portal.merge, f"{NODES}/absent", {}) is Cause.MISSING
    assert cause_of(portal.create, NODES, node("absent")) is Cause.RIGHTS
    assert portal.find(api_path("wlm.hpe.com/v0", "slurmclusters", "default", "one")) is None


def test_watch_reports_what_happened_since(portal):
    since = portal.version(NODES)
    portal.merge(f"{NODES}/driver1", {"metadata": {"labels": {"seen": "yes"}}})
    event, seen = next(portal.watch(NODES, since))
    assert (event, seen["metadata"]["labels"]["seen"]) == ("MODIFIED", "yes")


def test_check_names_what_is_wrong(cluster, portal, altered):
    rights = [Right("patch", "nodes"), Right("create", "pods/eviction"), Right("list", "daemonsets.apps")]
    assert portal.check(rights) == []
    assert portal.check([Right("get", "secrets")]) == ["The account lacks the right to get secrets."]
    assert portal.identity() == cluster.admin.identity()
    assert "Can't connect" in altered(f"https://127.0.0.1:{free_port()}").check()[0]
    assert "certificate" in altered(cluster.url).check()[0]
    assert "login" in altered(user={"token": "wrong"}).check()[0]


@pytest.mark.parametrize("content", [None, "", "token: [s3cret", "- s3cret"])
def test_a_bad_kubeconfig_is_named_and_not_quoted(tmp_path, content):
    if content is not None:
        (tmp_path / "bad").write_text(content)
    with pytest.raises(TargetError, match="bad") as raised:
        Kubernetes(tmp_path / "bad")
    assert raised.value.cause is Cause.CREDENTIALS
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.0 200 OK\r\n\r\n<html>Sign in</html>",
        b"HTTP/1.0 200 OK\r\n\r\n{}",
        b"HTTP/1.0 404 Not Found\r\n\r\n<html>No route</html>",
        b"HTTP/1.0 502 Bad Gateway\r\n\r\n<html></html>",
        b"HTTP/1.0 302 Found\r\nLocation: /login\r\n\r\n",
        b'HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\n{"items": []}',
        b"",
    ],
)
def test_a_reply_that_is_not_kubernetes_is_never_an_empty_list(answering, reply):
    assert cause_of(answering(reply).list, NODES) is Cause.GARBLED


def test_retry_after_is_passed_on(answering):
    with pytest.raises(TargetError) as raised:
        answering(b"HTTP/1.0 429 Slow down\r\nRetry-After: 7\r\n\r\n").list(NODES)
    assert (raised.value.cause, raised.value.retry_after) == (Cause.BUSY, 7)


def test_a_dripping_reply_times_out(answering):
    client = answering(b"HTTP/1.0 200 OK\r\n\r\n", *[b" "] * 40, timeout=0.3)
    assert cause_of(client.list, NODES) is Cause.TIMEOUT


def test_admission_that_is_not_ready_yet_is_no_final_refusal(cluster):
    namespace, admin = "uncounted", cluster.admin
    admin.create(api_path("v1", "namespaces"), {"metadata": {"name": namespace}})
    quota = {"metadata": {"name": "new"}, "spec": {"hard": {"count/secrets": "5"}}}
    admin.create(api_path("v1", "resourcequotas", namespace), quota)
    path = api_path("v1", "resourcequotas", namespace, "new")

    def is_uncounted():
        admin.merge(f"{path}/status", {"status": {"hard": quota["spec"]["hard"], "used": None}})
        try:
            admin.create(api_path("v1", "secrets", namespace), {"metadata": {"name": "one"}}, dry_run=True)
        except TargetError as error:
            return error

    error = eventually(is_uncounted)
    admin.delete(api_path("v1", "namespaces", name=namespace))
    assert ("status unknown" in str(error), error.permanent) == (True, False)


def test_a_list_whose_next_chunk_has_expired_is_an_error(cluster):
    urllib3.request("POST", f"{cluster.store}/v3/kv/compaction", json={"revision": 3})
    token = base64.urlsafe_b64encode(b'{"v":"meta.k8s.io/v1","rv":2,"start":"a"}').decode().rstrip("=")
    with pytest.raises(TargetError, match="too old") as raised:
        cluster.admin._call("GET", api_path("v1", "events"), query={"continue": token})  # not cached
    assert raised.value.cause is Cause.CONFLICT


def test_a_call_that_priority_and_fairness_turns_away_is_told_to_wait(cluster, portal):
    version, named = "flowcontrol.apiserver.k8s.io/v1", {"metadata": {"name": "starved"}}
    limited = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    what = {"verbs": ["list"], "apiGroups": [""], "resources": ["nodes"], "clusterScope": True}
    rule = {
        "subjects": [{"kind": "Group", "group": {"name": "system:authenticated"}}],
        "resourceRules": [what],
    }
    specs = {
        "prioritylevelconfigurations": {"type": "Limited", "limited": limited},
        "flowschemas": {
            "priorityLevelConfiguration": named["metadata"],
            "matchingPrecedence": 2,
            "rules": [rule],
        },
    }

    def turned_away():
        with ThreadPoolExecutor(8) as threads:  # the priority level still admits one call at a time
            calls = [threads.submit(portal.list, NODES) for _ in range(16)]
        return next(filter(None, (call.exception() for call in calls)), None)

    with contextlib.ExitStack() as stack:
        for plural, spec in specs.items():
            cluster.admin.create(api_path(version, plural), named | {"spec": spec})
            stack.callback(cluster.admin.delete, api_path(version, plural, name="starved"))
        error = eventually(turned_away, 15)
    assert (error.cause, error.retry_after >= 1) == (Cause.BUSY, True)
