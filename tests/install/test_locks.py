"""The lock files follow the requirements. `./run lock` mends what fails here."""

import re

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.manual import ROOT


def entries(lock):
    """Each pin, with the hashes and the comments under it."""
    found = re.findall(r"^(\w.*) \\\n((?: .*\n)+)", (ROOT / lock).read_text(), re.MULTILINE)
    assert found
    return [(Requirement(pin), details) for pin, details in found]


@pytest.mark.parametrize(
    ("source", "lock"),
    [
        ("requirements.txt", "requirements.lock"),
        ("requirements-postgres.txt", "requirements.lock"),
        ("requirements-dev.txt", "requirements-dev.lock"),
    ],
)
def test_a_lock_pins_what_is_required_within_its_range(source, lock):
    lines = re.findall(r"^\w.*", (ROOT / source).read_text(), re.MULTILINE)
    ranges = {canonicalize_name(line.name): line.specifier for line in map(Requirement, lines)}
    pins = [pin for pin, details in entries(lock) if f"-r {source}\n" in details]
    assert {pin.name for pin in pins} == ranges.keys()
    assert [pin for pin in pins if next(iter(pin.specifier)).version not in ranges[pin.name]] == []


def test_the_tests_run_on_the_versions_that_users_get():
    users, ours = (
        {(pin.name, pin.specifier) for pin, _ in entries(lock)}
        for lock in ("requirements.lock", "requirements-dev.lock")
    )
    assert users <= ours
