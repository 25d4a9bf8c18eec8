"""Someone who has a clone and the README, and nothing of the environment that the tests run in."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import requests

from sandbox.tools import CACHE
from tests.manual import README, ROOT, blocks


class User:
    def __init__(self, home):
        self.home, self.clone = home, home / "clone"
        ours = ("PYTHON", "VIRTUAL_ENV", "TENANTRY_", "DJANGO_", "TEST_", "PYTEST_")
        path = [folder for folder in os.get_exec_path() if not Path(folder).is_relative_to(sys.prefix)]
        self.env = {
            # pip keeps its settings and its downloads, and the sandbox its programs.
            "XDG_CONFIG_HOME": str(Path.home() / ".config"),
            "XDG_CACHE_HOME": str(Path.home() / ".cache"),
            "TENANTRY_SANDBOX_CACHE": str(CACHE),
            **{name: value for name, value in os.environ.items() if not name.startswith(ours)},
            "HOME": str(home),
            "PATH": os.pathsep.join([f"{sys.base_prefix}/bin", *path]),
        }
        self._make_clone()

    def _make_clone(self):
        """Of the files as they are now, so that a fault shows before it is committed."""
        listing = self.shell("git ls-files -z --cached --others --exclude-standard", cwd=ROOT)
        for name in listing.split("\0"):
            if (ROOT / name).is_file():
                (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.clone / name)
        self.shell("git init -q && git add . && git -c user.name=test -c user.email=test commit -qm Clone")

    def shell(self, script, cwd=None, **env):
        """What a script prints. It runs in the clone, and must succeed."""
        return subprocess.check_output(
            ["bash", "-euc", script], env=self.env | env, cwd=cwd or self.clone, text=True
        )

    def install(self, clue):
        """Run the README's script that has this text in it. Returns the command that it installs."""
        [script] = [script for script in blocks(README, "sh") if clue in script]
        self.shell(script)
        return self.home / "tenantry" / "bin" / "tenantry"


def sign_in(url, name, password):
    """A session that has got past the sign-in page, and can load all that the home page links to."""
    session = requests.Session()
    page = session.get(url)
    form = {"username": name, "password": password, "csrfmiddlewaretoken": session.cookies["csrftoken"]}
    home = session.post(page.url, form)
    assert home.url == f"{url}/"
    assets = {*re.findall(r'"(/static/[^"#]+)', home.text), "/static/admin/css/base.css"}
    assert "/static/tenantry.css" in assets
    assert {asset for asset in assets if not session.get(url + asset).ok} == set()
    return session


def first_password(log):
    return re.search(r"Sign in as admin with the password (\S+)", log)[1]
