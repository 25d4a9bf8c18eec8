import re
import signal

import psutil
import pytest

from sandbox.kubernetes import PACKAGES
from sandbox.portal import API, eventually
from sandbox.processes import Processes, free_port
from sandbox.tools import conda_bin
from tests.install.user import sign_in
from tests.portal.test_serve import all_ended

POOLS = [
    {"kind": "pool", "tenant": "imaging", **fields}
    for fields in (
        {"name": "batch", "target": "cray", "nodes": "x1000c3s7b1n1"},
        {"name": "labelling", "target": "k8s", "nodes": "worker15", "namespaces": ["labelling"]},
        {"name": "vms", "target": "cloud", "nodes": "compute3"},
    )
]


@pytest.mark.slow
def test_the_demo_takes_a_request_to_live_and_stops_all_that_it_started(from_clone, tmp_path):
    conda_bin(*PACKAGES)  # without them the demo would go on, and this test should be skipped
    user, run, _ = from_clone
    port, log = free_port(), tmp_path / "demo.log"
    url = f"http://127.0.0.1:{port}"

    def printed(pattern):
        return re.search(pattern, log.read_text())[1]

    with Processes(tmp_path) as processes:
        processes.start("demo", run, "demo", f"--port={port}", env=user.env)
        processes.wait("demo", lambda: "Ctrl-C" in log.read_text(), seconds=1200)
        sign_in(url, "imaging-lead", printed(r"imaging-lead +(\S+)"))
        admin = API(url, printed(r"token is (\S+)"))
        live = admin.rows("pools/", status="live")
        assert {pool["target"] for pool in live} == {"cray", "k8s", "cloud"}
        assert admin.rows("requests/", state="pending")
        assert admin.rows("steps/", state="open")

        admin.apply(*POOLS)
        assert {pool["name"] for pool in admin.rows("pools/", status="live")} >= {"batch", "labelling", "vms"}
        assert "x1000c3s7b1n1" in user.shell(printed("(curl .*)"))
        assert "imaging-labelling" in user.shell(printed(r"(\S+/kubectl .*)"))
        assert not admin.rows("resources/", status="failed")

        demo = processes.running["demo"]
        started = psutil.Process(demo.pid).children(recursive=True)
        demo.send_signal(signal.SIGINT)
        assert demo.wait(120) == 0
        eventually(lambda: all_ended(started))
