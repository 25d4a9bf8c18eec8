import json
import shutil
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import pytest

from platforms.cray.client import login
from platforms.cray.client.hsm import MOST_NEW_MEMBERS, WIDTH, Group, Hsm
from platforms.cray.groups import change_members, create
from sandbox.hsm.client import part
from sandbox.processes import free_port
from sync.drivers.errors import Cause, TargetError


class Gateway(BaseHTTPRequestHandler):
    """Answers as the test says: `server.reply(handler)` gives a status, a body and headers."""

    def respond(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        status, body, headers = self.server.reply(self)
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = respond


@pytest.fixture
def gateway():
    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/apis/smd/hsm/v2"
        server.handle_error = lambda *call: None  # the driver hangs up on some replies
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def failure(call):
    with pytest.raises(TargetError) as raised:
        call()
    return raised.value


def test_it_reads_nodes_and_their_hardware(hsm):
    hsm.add_nodes(["x1c0s0b0n0"], gpus=4)
    hsm.add_nodes(["x1c0s1b0n10"], role="Application")
    hsm("POST", "/State/Components", {"Components": [{"ID": "x1c0s0b0", "State": "Ready"}]})
    driver = Hsm(hsm.url)

    assert {(node.xname, node.role, node.subrole) for node in driver.nodes()} == {
        ("x1c0s0b0n0", "Compute", ""),
        ("x1c0s1b0n10", "Application", "UAN"),
    }
    hardware = driver.hardware()
    assert {xname: (each.cpus, each.memory_mib, each.gpus.total()) for xname, each in hardware.items()} == {
        "x1c0s0b0n0": (128, 524288, 4),
        "x1c0s1b0n10": (128, 524288, 0),
    }


def test_without_a_total_the_dimms_are_added_up(hsm):
    hsm.add_nodes(["x1c0s0b0n0"])
    hsm("DELETE", "/Inventory/Hardware/x1c0s0b0n0")
    dimms = [part(f"x1c0s0b0n0d{slot}", "Memory", {"CapacityMiB": 16384}, {}) for slot in (0, 10)]
    hsm("POST", "/Inventory/Hardware", {"Hardware": dimms})
    assert Hsm(hsm.url).hardware()["x1c0s0b0n0"].memory_mib == 32768


def test_a_group_from_start_to_end(hsm):
    hsm.add_nodes(["x1c0s0b0n0", "x1c0s1b0n0"])
    driver = Hsm(hsm.url)
    driver.create_group(Group("blue", frozenset({"x1c0s0b0n0"}), "tenants", ("one",)))
    driver.add_member("blue", "x1c0s1b0n0")
    driver.set_tags("blue", ["two"])
    for _ in range(2):
        driver.remove_member("blue", "x1c0s0b0n0")

    assert driver.group("blue") == Group("blue", frozenset({"x1c0s1b0n0"}), "tenants", ("two",))
    assert failure(lambda: driver.add_member("blue", "x1c0s1b0n0")).cause is Cause.CONFLICT
    assert failure(lambda: driver.add_member("blue", "x9c0s1b0n0")).cause is Cause.REFUSED
    for _ in range(2):
        driver.delete_group("blue")
    assert driver.groups() == {}


def test_groups_are_asked_for_by_label_in_parts(hsm):
    labels = [f"group{number}" for number in range(60)]
    for label in (*labels, "theirs"):
        hsm.add_group(label)
    assert Hsm(hsm.url).groups([*labels, "absent"]).keys() == set(labels)


def test_a_group_too_large_for_one_call_is_made_whole(hsm):
    xnames = [f"x{n // 100}c0s{n % 100}b0n0" for n in range(MOST_NEW_MEMBERS + 2)]
    hsm("POST", "/State/Components", {"Components": [{"ID": xname, "State": "Ready"} for xname in xnames]})
    create(Hsm(hsm.url), Group("all", frozenset(xnames)))
    assert hsm.members("all") == sorted(xnames)


def test_when_told_to_slow_down_no_more_calls_begin(gateway):
    calls = []
    gateway.reply = lambda call: (calls.append(call), (429, "", {}))[1]
    driver, xnames = Hsm(gateway.url), {f"x1c0s{slot}b0n0" for slot in range(200)}
    assert failure(lambda: change_members(driver, "blue", xnames, set())).cause is Cause.BUSY
    assert len(calls) <= WIDTH


def test_the_check_names_a_wrong_address(hsm):
    Hsm(hsm.url).check()
    assert failure(Hsm(f"http://127.0.0.1:{free_port()}").check).cause is Cause.ADDRESS
    assert "address" in str(failure(Hsm(hsm.url + "/v9").check))


def test_the_check_only_reads_and_a_missing_right_is_named(gateway, tmp_path):
    def read_only(call):
        listing = {"Components": []} if "Components" in call.path else []
        return (200, listing, {}) if call.command == "GET" else (403, "RBAC: access denied", {})

    gateway.reply = read_only
    (tmp_path / "token").write_text("abc.def")
    driver = Hsm(gateway.url, tmp_path / "token")
    driver.check()
    error = failure(lambda: driver.create_group(Group("blue")))
    assert (error.cause, "may not POST /groups" in str(error)) == (Cause.RIGHTS, True)
    assert "no credentials" in str(failure(lambda: Hsm(gateway.url).create_group(Group("blue"))))


@pytest.mark.parametrize(
    ("reply", "cause", "retry_after"),
    [
        ((200, "<html>Sign in</html>", {}), Cause.GARBLED, None),
        ((200, {"hello": "world"}, {}), Cause.GARBLED, None),
        ((200, ["blue"], {}), Cause.GARBLED, None),
        ((200, "", {}), Cause.GARBLED, None),
        ((200, "[]", {"Content-Length": 900}), Cause.GARBLED, None),
        ((302, "", {"Location": "/login"}), Cause.GARBLED, None),
        ((404, "<html>Not here</html>", {}), Cause.GARBLED, None),
        ((401, "", {}), Cause.LOGIN, None),
        ((429, "", {"Retry-After": 7}), Cause.BUSY, 7),
        ((503, "", {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}), Cause.BUSY, 0),
        ((502, "<html>Bad gateway</html>", {}), Cause.SERVER, None),
    ],
)
def test_a_bad_reply_is_never_an_empty_listing(gateway, reply, cause, retry_after):
    gateway.reply = lambda call: reply
    error = failure(Hsm(gateway.url).groups)
    assert (error.cause, error.retry_after) == (cause, retry_after)


def test_a_silent_server_times_out(gateway):
    over = threading.Event()
    gateway.reply = lambda call: (over.wait(), (200, [], {}))[1]
    error = failure(Hsm(gateway.url, timeout=0.2).groups)
    over.set()
    assert error.cause is Cause.TIMEOUT


def test_a_reply_that_drips_times_out(gateway):
    over = threading.Event()

    def drip(call):
        call.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n")
        while not over.wait(0.01):
            call.wfile.write(b" ")
        return 200, [], {}

    gateway.reply = drip
    error = failure(Hsm(gateway.url, timeout=0.2).groups)
    over.set()
    assert error.cause is Cause.TIMEOUT


def test_calls_share_one_connection(hsm):
    driver = Hsm(hsm.url)
    for _ in range(3):
        assert driver.group("none") is None
    with driver.http.connection_from_url(hsm.url).pool.queue[-1].sock.dup() as kept:
        driver.groups()
        assert (
            driver.http.connection_from_url(hsm.url).pool.queue[-1].sock.getsockname() == kept.getsockname()
        )


def test_a_private_ca_needs_its_bundle(gateway, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=gateway -addext subjectAltName=IP:127.0.0.1"
    command = [shutil.which("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    gateway.socket = context.wrap_socket(gateway.socket, server_side=True)
    gateway.reply = lambda call: (200, [], {})
    url = gateway.url.replace("http:", "https:")

    assert failure(Hsm(url).groups).cause is Cause.CERTIFICATE
    assert Hsm(url, ca_bundle=certificate).groups() == {}


@pytest.fixture
def keycloak(gateway):
    """The tokens issued so far. HSM accepts only the newest."""
    issued = []

    def reply(call):
        if call.path != login.TOKEN_PATH:
            good = call.headers["Authorization"] == f"Bearer {issued[-1]}"
            return (200, [], {}) if good else (gateway.refusal, "Unauthorized Request", {})
        if parse_qs(call.body)["client_secret"] != ["0123"]:
            return 401, {"error": "unauthorized_client"}, {}
        issued.append(f"token{len(issued)}")
        return 200, {"access_token": issued[-1], "expires_in": 300}, {}

    gateway.reply, gateway.refusal = reply, 403
    return issued


def test_a_token_is_shared_and_renewed_before_it_expires(gateway, keycloak, tmp_path, monkeypatch):
    (tmp_path / "client").write_text("client_id: portal\nclient_secret: 0123\n")
    driver = Hsm(gateway.url, tmp_path / "client")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: driver.groups(), range(4)))
    assert keycloak == ["token0"]

    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 250)
    driver.groups()
    assert keycloak == ["token0", "token1"]

    for gateway.refusal in (401, 403):
        keycloak.append("someone else's")
        before = len(keycloak)
        assert driver.parallel.map(lambda _: driver.groups(), range(4)) == [{}] * 4
        assert len(keycloak) == before + 1


def test_a_realm_that_is_gone_does_not_pass_for_a_group_that_is(gateway, tmp_path):
    gateway.reply = lambda call: (404, {"error": "Realm does not exist", "error_description": "See log"}, {})
    (tmp_path / "client").write_text("client_id: portal\nclient_secret: 0123\n")
    assert failure(lambda: Hsm(gateway.url, tmp_path / "client").group("blue")).cause is Cause.LOGIN


@pytest.mark.parametrize("content", ["abc.def\n", "\ufeffabc.def\r\n", '{"access_token": "abc.def"}'])
def test_a_token_file(gateway, keycloak, tmp_path, content):
    keycloak.append("abc.def")
    (tmp_path / "token").write_text(content)
    assert Hsm(gateway.url, tmp_path / "token").groups() == {}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("client_id: portal\nclient_secret: hunter2", Cause.LOGIN),
        ("client_secret: hunter2", Cause.CREDENTIALS),
        ("client_secret: [hunter2", Cause.CREDENTIALS),
        ("hunter2 and more", Cause.CREDENTIALS),
        ("", Cause.CREDENTIALS),
    ],
)
def test_bad_credentials_are_named_and_not_shown(gateway, keycloak, tmp_path, content, cause):
    (tmp_path / "client").write_text(content)
    error = failure(Hsm(gateway.url, tmp_path / "client").groups)
    assert error.cause is cause
    assert "hunter2" not in str(error)
