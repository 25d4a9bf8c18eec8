"""The platform that the architecture page gives as an example, on a real portal."""

import json
import re

import pytest

from sandbox.portal import eventually
from tests.manual import ROOT, blocks

PAGE = ROOT / "docs" / "architecture.md"
SETTINGS = """\
from portal.settings import *
INSTALLED_APPS.insert(INSTALLED_APPS.index("portal.accounts"), "folder")
"""


def install_example(code):
    """As the package `folder`, so that the checkout stays as it is."""
    (code / "folder").mkdir(parents=True)
    (code / "folder" / "__init__.py").touch()
    for block in blocks(PAGE, "python"):
        path = re.match(r"# platforms/(\S+)", block)[1]
        (code / path).write_text(block.replace("platforms.folder", "folder"))
    (code / "with_folder.py").write_text(SETTINGS)
    return {"PYTHONPATH": str(code), "TENANTRY_SETTINGS": "with_folder"}


@pytest.mark.slow
def test_the_example_platform_takes_a_pool_through_its_life(serve, tmp_path):
    system, file = tmp_path / "lab", tmp_path / "lab" / "blue.web.json"
    system.mkdir()
    (system / "nodes.txt").write_text("n1\nn2\nn3\n")
    with serve(install_example(tmp_path / "code")) as portal:
        admin = portal.account("boss", "admin")
        lab = {"kind": "target", "name": "lab", "type": "folder", "path": str(system), "offer": "all"}
        admin.apply(lab | {"interval": 1}, {"kind": "tenant", "name": "blue"})
        pool = {"kind": "pool", "tenant": "blue", "name": "web"}
        admin.apply(pool | {"target": "lab", "nodes": "n[1-2]", "queue": "long"})
        written = json.loads(file.read_text())
        assert written["fields"] == {"node:n1": True, "node:n2": True, "queue": "long"}

        tampered = tmp_path / "tampered"
        tampered.write_text(json.dumps(written | {"fields": {"node:n3": True}}))
        tampered.replace(file)
        eventually(lambda: "node:n3" not in file.read_text() and "node:n1" in file.read_text())

        admin.apply(pool | {"remove": True})
        assert not file.exists()


def test_the_files_that_it_names_exist():
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", PAGE.read_text())
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
