"""A clone lacks the outside schemas. Its tests must pass all the same, also under someone else's CI."""

import os
import subprocess
import sys

import pytest

from tests.manual import ROOT

pytestmark = pytest.mark.slow


def run_in_ci(test, **env):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", test]
    env = os.environ | {"CI": "true", **env}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


def test_without_the_folder_its_tests_skip_with_the_reason(tmp_path):
    done = run_in_ci(
        "tests/platforms/kubernetes/test_inventory.py", TEST_REFERENCE_DIR=str(tmp_path / "absent")
    )
    assert done.returncode == 0, done.stdout
    assert "Needs outside schemas and recordings" in done.stdout


def test_with_the_folder_a_skip_fails(tmp_path):
    nothing_installed = {"PATH": str(tmp_path), "TENANTRY_SANDBOX_CACHE": str(tmp_path)}
    done = run_in_ci("tests/install/test_chart.py", TEST_REFERENCE_DIR=str(tmp_path), **nothing_installed)
    assert done.returncode == 1
    assert "Skipped, which fails in CI" in done.stdout
