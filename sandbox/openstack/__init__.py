"""Real Keystone, Placement and Nova on loopback, with six fake hosts of which two have two GPUs each."""

import json
import os
import secrets
import shutil
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from sandbox.openstack import config, environment
from sandbox.openstack.cloud import Cloud
from sandbox.openstack.environment import python
from sandbox.processes import Processes, free_port
from sandbox.tools import CACHE, Unavailable, installing

__all__ = ["Cloud", "openstack", "python"]

PROGRAMS = ("keystone", "placement", "nova")


@contextmanager
def openstack(state: Path, nova_options: config.Options | None = None) -> Iterator[Cloud]:
    """Run a cloud that keeps its data in `state`. Unless `nova_options` differ, it isolates both ways."""
    state = state.resolve()
    with Processes(state) as processes:
        if not (state / "site.json").exists():
            shutil.copytree(_migrated(), state, dirs_exist_ok=True)
        password = json.loads((state / "site.json").read_text())["password"]
        ports = {name: free_port() for name in config.PORTS}
        config.write(state, ports, password, nova_options or {})
        config.fill_catalog(state, ports)
        for program in PROGRAMS:
            processes.start(program, *_command(program), env=_variables(state))
        for program in PROGRAMS:
            processes.wait(program, partial(_listens, ports[program]))
        yield Cloud(state, ports, password)


def _migrated() -> Path:
    """A folder with empty databases and an admin account. It is made once, and each cloud copies it."""
    command = _command("migrate")
    folder = CACHE / f"{environment.NAME}-databases"
    with installing(folder) as needed:
        if needed:
            folder.mkdir(mode=0o700)
            config.write(folder, dict.fromkeys(config.PORTS, 0), secrets.token_hex(12), {})
            shutil.copy(python().parents[1] / "etc/nova/api-paste.ini", folder)
            done = subprocess.run(command, cwd=folder, env=_variables(folder), capture_output=True, text=True)
            if done.returncode:
                raise Unavailable(f"OpenStack's databases could not be made:\n{done.stderr[-2000:]}")
    return folder


def _command(program: str) -> list[str | Path]:
    # Isolated, so that neither this package's modules nor PYTHONPATH shadow OpenStack's.
    return [python(), "-I", Path(__file__).with_name("services.py"), program]


def _variables(folder: Path) -> Mapping[str, str]:
    """None is inherited but PATH: the operator's own cloud and proxy must play no part."""
    return {
        "PATH": os.environ["PATH"],
        "OS_NOVA_DISABLE_EVENTLET_PATCHING": "true",
        **{f"OS_{program.upper()}_CONFIG_DIR": str(folder) for program in PROGRAMS},
    }


def _listens(port: int) -> bool:
    with socket.create_connection(("127.0.0.1", port), timeout=5):
        return True
