"""The README's way to a first pool, after each of its ways to install."""

import os
import re

import pytest

from core import hostlist
from portal import __version__
from sandbox.kubernetes import control_plane
from sandbox.portal import API
from sandbox.processes import Processes, free_port
from tests.install.user import first_password, sign_in
from tests.manual import README, ROOT, blocks, examples

pytestmark = pytest.mark.slow


def first_script(page):
    return blocks(ROOT / "docs" / page, "sh")[0]


@pytest.mark.parametrize("way", ["from_clone", "from_wheel", "from_git_url"])
def test_a_newcomer_follows_the_readme_to_a_live_pool(way, request, tmp_path):
    user, command, data = request.getfixturevalue(way)
    port, log = free_port(), tmp_path / "portal.log"
    url, start = f"http://127.0.0.1:{port}", [] if way == "from_clone" else ["serve"]

    def tenantry(arguments):
        return user.shell(f"{command} {arguments}", cwd=tmp_path)

    with control_plane(tmp_path / "cluster") as cluster, Processes(tmp_path) as processes:
        cluster.add_nodes(hostlist.expand("worker[1-8]"))
        processes.start("portal", command, *start, f"--port={port}", env=user.env)
        processes.wait("portal", lambda: "Ctrl-C" in log.read_text(), seconds=900)
        assert f"keeps its data in {data}\n" in log.read_text()
        assert tenantry("--version") == f"tenantry {__version__}\n"
        browser = sign_in(url, "admin", first_password(log.read_text()))

        path = f"{cluster.programs}{os.pathsep}{user.env['PATH']}"
        as_admin = {"KUBECONFIG": str(cluster.kubeconfig("admin")), "PATH": path}
        user.shell(first_script("kubernetes.md"), cwd=ROOT, TENANTRY_HOME=str(data), **as_admin)
        (tmp_path / "site.yaml").write_text(examples(README)[0])
        assert tenantry("apply site.yaml --approve --wait").endswith("is live.\n")
        assert cluster.kubectl("auth", "can-i", "create", "pods", "-n", "blue-alpha", account="blue-lead")
        assert "blue/web" in browser.get(f"{url}/search/?q=web").text

        tenantry("adduser blue-lead")
        token = tenantry("addtoken blue-lead").strip()
        user.shell(first_script("api.md"), cwd=tmp_path, TOKEN=token, PORTAL=url)
        assert len(API(url, token).rows("requests/", state="pending")) == 1
    assert "Traceback" not in log.read_text()


def test_run_installs_the_locked_versions_and_nothing_else(from_clone):
    user = from_clone[0]
    user.shell("./run --version && .venv/bin/pip check")
    installed = user.shell(".venv/bin/pip freeze --exclude-editable").lower()
    locked = re.findall(r"^\S+==\S+", (ROOT / "requirements.lock").read_text(), re.MULTILINE)
    assert {re.sub("[_.]", "-", pin) for pin in installed.split()} <= {
        pin.replace(".", "-") for pin in locked
    }
