"""The Python environment that holds Keystone, Placement and Nova, apart from the portal's own."""

import hashlib
import subprocess
import sys
import venv
from pathlib import Path

from sandbox.tools import CACHE, Unavailable, installing

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
NAME = f"openstack-{sys.implementation.cache_tag}-{hashlib.sha256(REQUIREMENTS.read_bytes()).hexdigest()[:8]}"


def python() -> Path:
    """The environment's interpreter. The first call installs about 300 MB."""
    if sys.platform != "linux":
        raise Unavailable("Nova runs on Linux only.")
    prefix = CACHE / NAME
    interpreter = prefix / "bin" / "python"
    with installing(prefix) as needed:
        if needed:
            print("Installing Keystone, Placement and Nova", file=sys.stderr)
            venv.create(prefix, symlinks=True, with_pip=True)
            options = ("--quiet", "--no-deps", "--compile", "--disable-pip-version-check")
            command = [str(interpreter), "-m", "pip", "install", *options, "-r", str(REQUIREMENTS)]
            subprocess.run(command, check=True, stdout=sys.stderr)
    return interpreter
