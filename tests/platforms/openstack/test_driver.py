import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from platforms.openstack.client import OpenStack
from sandbox.processes import free_port
from sync.drivers.errors import Cause, TargetError

DRIPPING = "Content-Length: 99999\r\n\r\n"


@pytest.fixture
def client(cloud):
    return OpenStack(cloud.clouds_yaml, timeout=120)


@pytest.fixture
def client_with(cloud, tmp_path):
    def connect(auth=(), timeout=120, **options):
        settings = cloud.settings() | options
        settings["auth"] = {key: value for key, value in (settings["auth"] | dict(auth)).items() if value}
        (tmp_path / "clouds.yaml").write_text(yaml.safe_dump({"clouds": {"lab": settings}}))
        return OpenStack(tmp_path / "clouds.yaml", "lab", timeout)

    return connect


@pytest.fixture
def proxy():
    """A server that gives every request the same answer, as a failing proxy does."""
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.server.answer is None:
                over.wait()
                return
            with contextlib.suppress(ConnectionError):  # the client may have given up
                self.wfile.write(self.server.answer.encode())
                while self.server.answer.endswith(DRIPPING) and not over.wait(0.01):
                    self.wfile.write(b" ")

        do_POST = do_GET

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def answering(answer):
        server.answer = answer
        return f"http://127.0.0.1:{server.server_port}"

    yield answering
    over.set()
    server.shutdown()
    server.server_close()


def failure(call, *arguments):
    with pytest.raises(TargetError) as raised:
        call(*arguments)
    return raised.value


def test_a_cloud_has_one_identity_whoever_asks(cloud, client, client_with):
    client.check()
    cloud.add_project("other")
    assert client_with({"username": "other", "project_name": "other"}).identity() == client.identity()


def test_the_check_names_what_is_wrong(cloud, client_with):
    cloud.add_project("other")
    closed = f"http://127.0.0.1:{free_port()}"
    keystone = cloud.settings()["auth"]["auth_url"]
    for client, cause, words in [
        (client_with({"password": "not-the-password"}), Cause.LOGIN, "refused the login"),
        (client_with({"auth_url": closed}), Cause.ADDRESS, "Keystone"),
        (client_with({"auth_url": keystone.replace("http", "https")}), Cause.CERTIFICATE, "TLS"),
        (client_with(compute_endpoint_override=closed), Cause.ADDRESS, "Nova"),
        (client_with(region_name="Elsewhere"), Cause.ADDRESS, "Elsewhere"),
        (client_with({"username": "other", "project_name": "other"}), Cause.RIGHTS, "list aggregates"),
    ]:
        error = failure(client.check)
        assert (error.cause, words in str(error)) == (cause, True), str(error)
        assert "not-the-password" not in str(error)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "missing"),
        ("clouds: {lab: [", "not YAML"),
        ("export OS_PASSWORD=secret", "not a usable"),
        ("clouds: {a: {}, b: {}}", "a, b"),
        ("clouds: {lab: {auth: {username: portal, password: secret}}}", "auth_url"),
        ("clouds: {lab: {auth: {auth_url: 'http://127.0.0.1', username: portal}}}", "no password"),
        ("clouds: {lab: {cacert: ca.pem, auth: {auth_url: 'http://127.0.0.1', password: secret}}}", "cacert"),
    ],
)
def test_a_faulty_clouds_yaml_is_explained(tmp_path, text, words):
    if text:
        (tmp_path / "clouds.yaml").write_text(text)
    error = failure(OpenStack, tmp_path / "clouds.yaml")
    assert error.cause is Cause.CREDENTIALS
    assert words in str(error)
    assert "secret" not in str(error)


@pytest.mark.parametrize("service", ["Keystone", "Nova"])
@pytest.mark.parametrize(
    ("answer", "cause", "wait"),
    [
        ("HTTP/1.0 429 Slow down\r\nRetry-After: 7\r\n\r\n", Cause.BUSY, 7),
        ("HTTP/1.0 502 Bad Gateway\r\n\r\n<html>Bad gateway</html>", Cause.SERVER, None),
        ("HTTP/1.0 404 Not Found\r\n\r\n<html>Nothing here</html>", Cause.GARBLED, None),
        ("HTTP/1.0 200 OK\r\n\r\n<html>Sign in</html>", Cause.GARBLED, None),
        ("HTTP/1.0 200 OK\r\n\r\n{}", Cause.GARBLED, None),
        ('HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\n{"aggregates": [', Cause.GARBLED, None),
        ("", Cause.GARBLED, None),
        (None, Cause.TIMEOUT, None),
        (f"HTTP/1.0 200 OK\r\n{DRIPPING}", Cause.TIMEOUT, None),
    ],
)
def test_a_proxy_s_answer_never_passes_for_the_cloud_s(client_with, proxy, service, answer, cause, wait):
    if service == "Keystone":
        client = client_with({"auth_url": f"{proxy(answer)}/v3"})
    else:
        client = client_with(compute_endpoint_override=f"{proxy(answer)}/v2.1")
        client.nova.token()
    if cause is Cause.TIMEOUT:
        client.nova.session.timeout = 0.1
    error = failure(client.nova.aggregates)
    assert (error.cause, error.retry_after) == (cause, wait)
    assert service in str(error)
    assert "<html>" not in str(error)


def test_nova_s_own_refusals_keep_their_words(client):
    client.nova.create_aggregate("taken")
    flavor = client.nova.create_private_flavor("small", 1, 512, 1, "")["id"]
    assert failure(client.nova.create_aggregate, "taken").cause is Cause.CONFLICT
    assert failure(client.nova.delete_aggregate, 999_999).cause is Cause.MISSING
    error = failure(client.nova.set_extra_specs, flavor, {"pci_passthrough:alias": "gpu"})
    assert error.permanent
    assert "Validation failed" in str(error)


def test_a_host_that_nova_drops_from_a_page_does_not_end_the_list(cloud, client, monkeypatch):
    monkeypatch.setattr("platforms.openstack.client.nova.PAGE_SIZE", 2)
    rename = "UPDATE host_mappings SET host = '{}' WHERE host = '{}'".format
    with cloud.altered("nova_api", rename("lost", "compute2"), rename("compute2", "lost")):
        hosts = {host["service"]["host"]: host["vcpus"] for host in client.nova.hypervisors()}
    assert hosts == dict.fromkeys(set(cloud.hosts) - {"compute2"}, 64)


def test_keystone_is_read_past_the_thousand_at_which_it_silently_stops(cloud, client):
    add = """WITH RECURSIVE numbers(n) AS (SELECT 1 UNION SELECT n + 1 FROM numbers WHERE n < 1001)
        INSERT INTO project (id, name, domain_id, parent_id, enabled, is_domain, extra)
        SELECT 'many' || n, 'many' || n, 'default', 'default', 1, 0, '{}' FROM numbers"""
    with cloud.altered("keystone", add, "DELETE FROM project WHERE id LIKE 'many%'"):
        assert len(client.keystone.listing("/projects", "projects")) == 1000
        assert len({project["id"] for project in client.keystone.projects(domain_id="default")}) == 1002


def test_a_list_that_ignores_its_marker_is_an_error_and_no_endless_loop(client):
    assert "list_limit" in str(failure(lambda: client.keystone.listing("/roles", "roles", limit=1)))


def test_a_list_that_an_old_keystone_cut_short_is_an_error(client_with, proxy):
    page = json.dumps({"projects": [{"name": "a"}], "links": {"next": None}, "truncated": True})
    client = client_with()
    client.keystone.url = proxy(f"HTTP/1.0 200 OK\r\n\r\n{page}")
    assert "list_limit" in str(failure(client.keystone.projects))


def test_only_the_service_that_was_asked_can_say_that_there_is_no_such_object(cloud, client, client_with):
    assert client.placement.get("/resource_providers/none") is None
    auth = dict.fromkeys(("username", "password", "user_domain_name")) | {"token": "lapsed"}
    assert failure(client_with(auth, auth_type="v3token").nova.aggregate, 1).cause is Cause.LOGIN


def test_threads_share_a_client(client):
    names = [f"pool{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(client.nova.create_aggregate, names))
    assert sorted(aggregate["name"] for aggregate in client.nova.aggregates()) == names


def test_acting_in_a_project_takes_a_role_there(client):
    keystone = client.keystone
    project = keystone.create_project("blue", "default", [])["id"]
    assert failure(client.nova_in, project).cause is Cause.RIGHTS
    keystone.assign(project, "users", keystone.token().user_id, keystone.require("roles", "member"))
    client.nova_in(project).create_server_group("workers", "anti-affinity", 2)
    (group,) = client.nova.server_groups()
    assert (group["project_id"], group["rules"]) == (project, {"max_server_per_host": 2})


def test_an_application_credential_works_but_for_acting_in_a_project(cloud, client_with):
    secret = cloud.admin.identity.create_application_credential(cloud.admin.current_user_id, "portal")
    auth = dict.fromkeys(cloud.settings()["auth"].keys() - {"auth_url"})
    auth |= {"application_credential_id": secret.id, "application_credential_secret": secret.secret}
    client = client_with(auth, auth_type="v3applicationcredential")
    client.check()
    assert "application credential" in str(failure(client.nova_in, cloud.admin.current_project_id))
    cloud.admin.identity.delete_application_credential(cloud.admin.current_user_id, secret)
