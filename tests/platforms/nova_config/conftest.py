import json
import subprocess
from pathlib import Path

import pytest

from tests.platforms.nova_config.rig import Rig


@pytest.fixture(scope="session")
def ask_nova(openstack_python):
    """Calls Nova's own parsers, which run in the sandbox's environment."""
    command = [openstack_python, Path(__file__).with_name("nova_parsers.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as nova:

        def ask(question, *arguments):
            print(json.dumps([question, *arguments]), file=nova.stdin, flush=True)
            return json.loads(nova.stdout.readline())

        yield ask


@pytest.fixture
def rig(site, kube, repository):
    return Rig(site, kube, repository)


@pytest.fixture
def nova(rig):
    """With the deployment `nova`, whose values file has only the site's own keys."""
    return rig.connect()
