import re

import pytest

from platforms.cray.releases import RELEASES
from platforms.cray.slurm.defaults import defaults
from platforms.cray.slurm.values import cleaned, overdrawn


@pytest.mark.parametrize("release", RELEASES.values())
def test_the_defaults_are_valid(release):
    values = defaults(release)
    assert {path: cleaned(path, value) for path, value in values.items()} == values
    assert {path: cleaned(path, str(value)) for path, value in values.items()} == values
    assert overdrawn(values) == []


def test_a_request_may_not_exceed_its_limit():
    (problem,) = overdrawn(defaults(RELEASES["1.5"]) | {"pxc.resources.requests.cpu": "1"})
    assert problem == "pxc.resources.requests.cpu: 1 is more than the limit of 200m."


@pytest.mark.parametrize("line", ["10 21 * * *", "*/15 0-6,22 1 JAN-mar mon-fri", "05 04 * * 0", "@daily"])
def test_good_cron_lines(line):
    assert cleaned("pxc.backup.schedule", line) == line


@pytest.mark.parametrize(
    ("path", "value", "hint"),
    [
        ("pxc.backup.schedule", "10 21 * *", "five fields"),
        ("pxc.backup.schedule", 5, "five fields"),
        ("pxc.backup.schedule", "10 24 * * *", "The hour goes from 0 to 23"),
        ("pxc.backup.schedule", "*/0 * * * *", "The minute"),
        ("pxc.backup.schedule", "0 0 9-1 * *", "The day of the month"),
        ("pxc.backup.schedule", "0 0 * * 7", "The day of the week"),
        ("pxc.data.storage", "20GB", "quantity"),
        ("pxc.data.storage", "-1Gi", "quantity"),
        ("pxc.data.storage", 20, "Give a unit"),
        ("pxc.resources.limits.memory", "512m", "Give a unit"),
        ("pxc.resources.limits.cpu", "0", "above zero"),
        ("pxc.image.tag", 1.10, "Give text"),
        ("pxc.backup.keep", True, "whole number"),
        ("pxc.data.storge", "1Gi", "Did you mean pxc.data.storage?"),
        ("slurmctld.ip", "10.0.0.1", "no such setting"),
        ("sssd.sssdConf", "ldap_default_authtok = hunter2", "password"),
    ],
)
def test_a_bad_setting_is_named(path, value, hint):
    with pytest.raises(ValueError, match=re.escape(hint)):
        cleaned(path, value)
