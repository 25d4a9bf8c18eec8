"""Each protection is taken out of a copy of the source, and the test that stands for it must then fail."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# The file, the protection, what replaces it, and which test of this folder must notice.
PROTECTIONS = {
    "crashes: a lease runs out": (
        "sync/leases.py",
        "TERM = timedelta(seconds=12)",
        "TERM = timedelta(hours=12)",
        "test_crashes.py::test_each_part_is_killed_once_and_a_silent_target_delays_no_other",
    ),
    "crashes: an overtaken worker reports its writes": (
        "sync/reconciler.py",
        "self.ledger.hand_back(",
        "print(",
        "test_races.py::test_a_paused_worker_that_writes_for_a_removed_pool_leaves_no_orphan",
    ),
    "faults: a vanished object is asked for by name": (
        "sync/calls.py",
        "observing.doubt_listing(",
        "print(",
        "test_races.py::test_a_listing_that_leaves_objects_out_ends_no_claim",
    ),
    "faults: Retry-After is heeded": (
        "sync/outcomes.py",
        "error.retry_after or 0",
        "0",
        "test_faults.py::test_errors_are_named_change_nothing_and_are_outlived[Hsm]",
    ),
    "other writers: a target is recognised": (
        "sync/clients.py",
        "not type.recognises(client, target.identity)",
        "False",
        "test_other_writers.py::test_an_address_that_now_leads_to_another_cray_system_gets_no_write",
    ),
    "other writers: a restore freezes the site": (
        "sync/restores.py",
        "pauses.append(guard)",
        "",
        "test_restores.py::test_an_old_backup_freezes_the_site_until_someone_has_looked",
    ),
    "isolation: the visibility rule": (
        "tenants/access.py",
        "    if user.is_approver:\n        return queryset",
        "    if user.is_active:\n        return queryset",
        "test_isolation.py::test_another_tenants_record_answers_as_one_that_does_not_exist",
    ),
    "isolation: a read-only token": (
        "tenants/authentication.py",
        "not read_only or",
        "True or",
        "test_isolation.py::test_every_route_as_every_person",
    ),
    "text: formulas are escaped": (
        "core/tables.py",
        'f"\'{cell}" if',
        "cell if",
        "test_isolation.py::test_no_export_has_a_cell_that_a_spreadsheet_would_run",
    ),
    "text: commands are quoted": (
        "nodes/openstack/project_kind.py",
        "shlex.join(",
        '" ".join(',
        "test_text.py::test_no_text_that_a_spec_accepts_runs_in_a_command_or_adds_a_line_to_a_file",
    ),
    "limits: the rate": (
        "portal/limits.py",
        "return self.excess <= 0",
        "return True",
        "test_limits.py::test_a_flood_is_told_when_to_come_back_and_slows_no_other_token",
    ),
    "limits: the strict JSON parser": (
        "portal/settings.py",
        "portal.limits.JSONParser",
        "rest_framework.parsers.JSONParser",
        "test_odd_input.py::test_an_odd_body_is_refused",
    ),
    "assumptions: only the API's own error is about the object": (
        "sync/drivers/http.py",
        "if cause in (Cause.MISSING, Cause.CONFLICT, Cause.REFUSED):",
        "if False:",
        "test_faults.py::test_errors_are_named_change_nothing_and_are_outlived[Hsm]",
    ),
}


@pytest.mark.soak
@pytest.mark.parametrize("name", PROTECTIONS)
def test_a_test_fails_without_it(name, tmp_path):
    file, protection, replacement, test = PROTECTIONS[name]
    copy = shutil.copytree(ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    source = (copy / file).read_text()
    assert source.count(protection) == 1
    (copy / file).write_text(source.replace(protection, replacement))

    command = [sys.executable, "-m", "pytest", "--quiet", "--exitfirst", "--tb=line", f"tests/safety/{test}"]
    report = subprocess.run(command, cwd=copy, capture_output=True, text=True).stdout
    assert f"FAILED tests/safety/{test}" in report, report
    print(name, "->", report.partition("\nE ")[2].partition("\n")[0].strip()[:150])
