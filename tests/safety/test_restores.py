"""A backup that is put back by hand, with no `tenantry restore`, does not undo newer work unasked."""

import json
import shutil
import subprocess
from contextlib import suppress

import pytest
from django.core.management import call_command

from core.models import Site
from sandbox.portal import Portal
from sandbox.postgres import postgres
from sandbox.processes import Processes
from sync import actions, restores
from tests.fixtures import cray
from tests.fixtures.portal import ON_POSTGRES
from tests.fixtures.toy import pool

pytestmark = pytest.mark.slow
# By the data folder that the worker then has: the one it had, the backup's, or a new one.
WHY = {
    "home": restores.REWOUND,
    "copy": restores.COPIED,
    "empty": restores.RESTARTED if ON_POSTGRES else restores.LOADED,
}


@pytest.fixture
def back_up(site, toy, settings, tmp_path, monkeypatch):
    """Takes a backup, and gives the function that puts it back."""
    with_the_database, settings.HOME = settings.HOME, tmp_path / "home"
    (with_the_database / "last-write").unlink(missing_ok=True)
    settings.HOME.mkdir()
    monkeypatch.setattr(restores, "FIRST_PASSES", float("inf"))

    def back_up():
        call_command(
            "dumpdata", "core", "tenants", "sync", "approvals", "nodes", output=tmp_path / "dump.json"
        )
        shutil.copytree(settings.HOME, tmp_path / "copy")
        return restore

    def restore(folder):
        call_command("flush", interactive=False)
        call_command("loaddata", tmp_path / "dump.json", verbosity=0)
        settings.HOME = with_the_database if folder == "empty" else tmp_path / folder

    return back_up


@pytest.mark.parametrize("folder", WHY)
def test_an_old_backup_freezes_the_site_until_someone_has_looked(site, toy, back_up, folder):
    request = site.make_live(pool(nodes="n[1-2]"))
    restore = back_up()
    site.make_live(pool(nodes="n1"), pool("db", "red", nodes="n2"))
    writes = len(toy.writes)

    restore(folder)
    site.sync()
    assert (len(toy.writes), toy.pool("red/db")) == (writes, ["n2"])
    assert Site.get().frozen.startswith(WHY[folder])
    assert site.status(request) == "drifted"

    actions.freeze("", actor=site.user("admin"))
    site.until(request)
    site.sync()
    assert toy.pool("blue/web") == ["n1", "n2"]


def test_a_data_folder_that_was_only_moved_carries_on(site, toy, back_up):
    site.make_live(pool(nodes="n1"))
    back_up()("copy")
    site.sync()
    site.make_live(pool(nodes="n[1-2]"))
    assert not Site.get().frozen


def test_a_new_data_folder_alone_is_no_restore(site, toy, settings, tmp_path, monkeypatch):
    site.make_live(pool(nodes="n1"))
    monkeypatch.setattr(restores, "FIRST_PASSES", float("inf"))
    settings.HOME = tmp_path
    del toy.machine("n1").fields["pool"]
    site.sync()
    assert toy.pool("blue/web") == ["n1"]


@pytest.mark.soak
@pytest.mark.parametrize("backup", ["a dump", "the server's files"])
def test_new_pods_carry_on_unless_postgresql_was_restored(hsm, tmp_path, backup):
    def pod(*arguments):
        """A command that has a new data folder. Returns the members of the pool's group."""
        shutil.rmtree(portal.home, ignore_errors=True)
        with suppress(RuntimeError):  # on a frozen site, not all is live
            portal.run(*arguments)
        return hsm.members("blue-hpc")

    def apply(*specs):
        (tmp_path / "specs.yaml").write_text(json.dumps(specs))
        return pod("apply", tmp_path / "specs.yaml", "--approve", "--wait")

    def restart(*command):
        server.stop()
        subprocess.run(command, check=True)
        server.start()

    hsm.add_nodes(cray.COMPUTE)
    with postgres(tmp_path) as server, Processes(tmp_path / "portal") as processes:
        url, files = server.create_database(), server.data.with_name("backup")
        portal = Portal(processes, {"DATABASE_URL": url})
        first = apply(cray.hsm_target(hsm), {"kind": "tenant", "name": "blue"}, cray.pool(count=1))
        hsm("DELETE", f"/groups/blue-hpc/members/{first[0]}")
        assert pod("sync") == first

        dump = subprocess.check_output([server.bin / "pg_dump", "--clean", url])
        if backup != "a dump":
            restart("cp", "-a", server.data, files)
        newer = apply(cray.pool(count=3))
        assert len(newer) == 3

        if backup == "a dump":
            subprocess.run([server.bin / "psql", "--quiet", url], input=dump, check=True, capture_output=True)
        else:
            restart("sh", "-c", 'rm -r "$0" && mv "$1" "$0"', server.data, files)
        assert pod("sync") == newer
        frozen = subprocess.check_output(
            [server.bin / "psql", "-Atc", "SELECT frozen FROM core_site", url], text=True
        )
        assert frozen.startswith(restores.LOADED if backup == "a dump" else restores.RESTARTED)
