"""Text stays text in the commands that steps show and in nova.conf, and secrets stay in their files.

Pages and spreadsheets are checked on the walk, in test_isolation.py.
"""

import json
import shutil
import subprocess
from contextlib import suppress
from itertools import product

import pytest
from django.core.management import call_command

from approvals import plans
from core.errors import Invalid
from core.kinds import kinds
from core.models import Site
from sandbox import proxy as faults
from sync.models import Target
from sync.survey import survey
from tests.safety import examples
from tests.safety.test_odd_input import placements

pytestmark = pytest.mark.slow
TEXTS = ("a$(boom)'$(boom)'", "a\nboom\nb")


def runs_boom(line, folder):
    """In a real shell that can find no program."""
    script = "\n".join(["exec 3>&1", "boom() { echo BOOM >&3; }", line])
    command = [shutil.which("bash"), "--norc", "-c", script]
    return (
        b"BOOM" in subprocess.run(command, cwd=folder, env={"PATH": str(folder)}, capture_output=True).stdout
    )


@pytest.mark.parametrize("names", [("cloud", "compute2"), pytest.param((), marks=pytest.mark.soak)], ids=len)
def test_no_text_that_a_spec_accepts_runs_in_a_command_or_adds_a_line_to_a_file(site, tmp_path, names):
    assert runs_boom('echo "a$(boom)"', tmp_path)
    site.add_tenants()
    examples.connect(site)
    admin, wants = site.user("admin"), []
    for spec in (spec for spec in examples.ALL if not names or spec.get("name") in names):
        others = [other for other in (*examples.ON_NODES, *examples.BLUES) if other is not spec]
        fields = kinds[spec["kind"]].spec_for(spec)()
        for put, text in product(list(placements(fields))[1:], TEXTS):
            with suppress(Invalid), Site.lock():
                fields.run_validation(
                    {name: value for name, value in (spec | put(text)).items() if name != "kind"}
                )
                wants += plans.rehearse([spec | put(text), *others], admin).rendered.wants.values()

    commands = {
        line for want in wants if want.type == "step" for line in want.fields["commands"] if "boom" in line
    }
    assert commands, "No such text reached a command."
    assert not [line for line in commands if runs_boom(line, tmp_path)]

    vcs = site.record("target", "vcs").pk
    in_git = [json.dumps(want.fields) for want in wants if want.target_id == vcs]
    assert any("boom" in fields for fields in in_git), "No such text reached a file."
    assert not [fields for fields in in_git if "\\nboom" in fields]


def test_a_broken_credentials_file_is_named_and_never_quoted(site, hsm, caplog):
    secret = "s3cr3t-in-a-file"
    contents = [
        f"users: [{{user: {{token: {secret}}}\n",
        f"clouds:\n  lab:\n    auth: {secret}\n",
        f"clouds:\n  lab:\n    auth: {{password: {secret}\n\t}}",
        f"client_secret: {secret}: {secret}\n",
        f"{secret}\n{secret}",
        f"{secret}é",
    ]
    with faults.Proxy() as proxy:
        proxy.fault = faults.answers(401, "<html>No</html>")
        url = proxy.before(hsm.url)
        types = {"kubernetes": {}, "openstack": {}, "hsm": {"url": url}, "git": {"url": url, "username": "u"}}
        for number, content in enumerate(contents):
            common = {"kind": "target", "credentials": site.credential(f"file{number}", content)}
            site.apply(
                *(common | {"name": f"{type}{number}", "type": type} | more for type, more in types.items())
            )
        for target in Target.objects.all():
            survey(target.pk)
    call_command("dumpdata", output=(dump := site.credentials / "dump.json"))
    assert "file0" in Target.objects.get(name="kubernetes0").problem
    assert secret not in dump.read_text() + caplog.text
