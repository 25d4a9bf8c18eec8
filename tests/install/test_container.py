"""The Containerfile, on a Debian base that is made here so that no image registry is needed."""

import json
import os
import shutil
import subprocess

import pytest
import requests

from sandbox.processes import Processes, free_port
from tests.install.user import first_password, sign_in
from tests.manual import ROOT

pytestmark = pytest.mark.soak
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def test_the_image_builds_and_serves_as_its_own_user(tmp_path):
    if os.geteuid() or not (shutil.which("buildah") and shutil.which("debootstrap")):
        pytest.skip("Needs root, buildah and debootstrap.")
    program = ["buildah", "--storage-driver=vfs", f"--root={tmp_path}/store", f"--runroot={tmp_path}/run"]

    def buildah(*arguments):
        return subprocess.check_output([*program, *arguments], text=True).strip()

    base = tmp_path / "base"
    packages = "--include=python3-venv,ca-certificates"
    subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", base], check=True)
    shutil.copy(CERTIFICATES, f"{base}{CERTIFICATES}")  # to trust the package mirrors that this host does
    draft = buildah("from", "scratch")
    buildah("copy", draft, base, "/")
    buildah("commit", "--rm", draft, "base")

    options = ["--isolation=chroot", "--build-arg=BASE=localhost/base", "--tag=tenantry"]
    buildah("bud", *options, f"--file={ROOT}/deploy/Containerfile", ROOT)
    config = json.loads(buildah("inspect", "--type=image", "tenantry"))["OCIv1"]["config"]
    inside = ["run", "--isolation=chroot", buildah("from", "localhost/tenantry"), "--"]
    assert buildah(*inside, "id", "-u") == "1000"
    buildah(*inside, "sh", "-ec", "pip check; ssh -V; pg_dump --version; python -c 'import psycopg, redis'")

    port, log = free_port(), tmp_path / "container.log"
    url, loopback = f"http://127.0.0.1:{port}", ["--host=127.0.0.1", f"--port={port}"]  # our network is its
    with Processes(tmp_path) as processes:
        processes.start("container", *program, *inside, *config["Entrypoint"], *config["Cmd"], *loopback)
        processes.wait("container", lambda: requests.get(f"{url}/healthz", timeout=5).ok)
        sign_in(url, "admin", first_password(log.read_text()))
    assert "keeps its data in /data\n" in log.read_text()
    buildah("rm", "--all")
    buildah("rmi", "--all")
