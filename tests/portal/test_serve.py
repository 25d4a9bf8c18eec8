import os
import re
import signal
import socket
import subprocess
import sys

import psutil
import pytest
import requests

from sandbox import hsm
from sandbox.portal import CHECKOUT, eventually

pytestmark = pytest.mark.slow


def sign_in(portal, name, password):
    browser = requests.Session()
    form = browser.get(portal.url).url
    fields = {"username": name, "password": password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    browser.post(form, fields)
    return browser


def family(portal):
    parent = psutil.Process(portal.processes.running["portal"].pid)
    return [parent, *parent.children(recursive=True)]


def all_ended(processes):
    try:
        return not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes)
    except psutil.NoSuchProcess:
        return False


def test_serve_from_first_start_to_last_stop(portal):
    password = re.search(r"Sign in as admin with the password (\S+)", portal.log)[1]
    browser = sign_in(portal, "admin", password)
    assert browser.get(f"{portal.url}/admin/", allow_redirects=False).status_code == 200
    assert len({os.getpgid(process.pid) for process in family(portal)}) == 1

    for part in ("worker", "timer", "web"):
        dead = portal.pid(part)
        os.kill(dead, signal.SIGKILL)
        eventually(lambda: portal.pid(part) != dead)  # noqa: B023
    eventually(lambda: requests.get(f"{portal.url}/healthz").ok)

    processes = family(portal)
    processes[0].send_signal(signal.SIGINT)
    assert portal.processes.running["portal"].wait(60) == 0
    eventually(lambda: all_ended(processes))

    portal.start()
    assert portal.log.count("Sign in as admin") == 1
    assert browser.get(f"{portal.url}/admin/", allow_redirects=False).status_code == 200, "the key changed"
    assert "Traceback" not in portal.log

    processes = family(portal)
    processes[0].kill()
    eventually(lambda: all_ended(processes))


def test_the_parts_run_apart_as_the_chart_runs_them(portal):
    def status(path):
        return requests.get(portal.url + path, timeout=60).status_code

    def start(name, part):
        portal.processes.start(
            name, *CHECKOUT, "serve", f"--port={portal.port}", "--only", part, env=portal.env
        )

    admin = portal.account("site-admin", "admin")
    portal.stop()
    portal.run("shell", "--command", "Heartbeat.objects.all().delete()")
    start("web", "web")
    portal.processes.wait("web", lambda: status("/readyz") == 200)
    assert status("/healthz") == 503
    for name, part in {"worker1": "worker", "worker2": "worker", "timer": "timer"}.items():
        start(name, part)
    eventually(lambda: status("/healthz") == 200)
    with hsm.running() as url:
        admin.apply({"kind": "target", "name": "cray", "type": "hsm", "url": url})


def tenantry(*arguments, home, **env):
    env = os.environ | {"TENANTRY_HOME": str(home), **env}
    return subprocess.run([*CHECKOUT, *arguments], env=env, capture_output=True, text=True, timeout=120)


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = tenantry("serve", "--port", str(taken.getsockname()[1]), home=tmp_path)
    assert done.returncode == 1
    assert "Choose another --port" in done.stderr


@pytest.mark.parametrize(
    "setting",
    [
        "TENANTRY_DEBUG=flase",
        "TENANTRY_TIME_ZONE=Mars",
        "TENANTRY_URL=tenantry.example.org",
        "DATABASE_URL=mysql://localhost/x",
    ],
)
def test_a_wrong_setting_stops_start_up(setting, tmp_path):
    name, value = setting.split("=")
    done = tenantry("check", home=tmp_path, **{name: value})
    assert done.returncode == 1
    assert done.stderr.startswith(f"tenantry: {name} ")


def test_behind_a_tls_proxy_the_deployment_check_is_clean(tmp_path):
    done = tenantry(
        "check", "--deploy", "--fail-level=WARNING", home=tmp_path, TENANTRY_URL="https://example.org"
    )
    assert done.returncode == 0, done.stderr


def imported(*arguments, **env):
    command = [sys.executable, "-X", "importtime", CHECKOUT[1], *arguments]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_does_not_load_django():
    modules = imported("--help")
    assert "portal.cli" in modules
    assert "django" not in modules


def test_the_web_process_loads_no_client_library(tmp_path):
    modules = imported("check", TENANTRY_HOME=str(tmp_path))
    assert "rest_framework.views" in modules
    assert not modules & {"kubernetes", "openstack", "dulwich", "openpyxl"}
