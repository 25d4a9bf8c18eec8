"""Each protection is taken out of a copy of the source, and the test that stands for it must then fail."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# The file, the protection, what replaces it, and which test must notice.
PROTECTIONS = {
    "crashes: a lock runs out": (
        "sync/locks.py",
        "TERM = timedelta(seconds=12)",
        "TERM = timedelta(hours=12)",
        "safety/test_crashes.py::test_each_part_is_killed_once_and_a_silent_target_delays_no_other",
    ),
    "crashes: an overtaken worker reports its writes": (
        "sync/reconciler.py",
        "self.writer.hand_back(",
        "print(",
        "safety/test_races.py::test_a_paused_worker_that_writes_for_a_removed_pool_leaves_no_orphan",
    ),
    "faults: a vanished object is asked for by name": (
        "sync/calls.py",
        "observing.doubt_listing(",
        "print(",
        "safety/test_races.py::test_a_listing_that_leaves_objects_out_ends_no_claim",
    ),
    "faults: Retry-After is heeded": (
        "sync/drivers/errors.py",
        "self.retry_after or 0",
        "0",
        "safety/test_faults.py::test_errors_are_named_change_nothing_and_are_outlived[Hsm]",
    ),
    "faults: an empty list of refs is not believed": (
        "platforms/git/client/branch.py",
        "head is None and last.head and not may_be_new",
        "False",
        "safety/test_faults.py::test_git_refs_that_are_cut_short_or_empty_are_never_taken_for_an_empty_repository",
    ),
    "faults: an answer that drips has a deadline": (
        "platforms/git/client/transport.py",
        "LONGEST_CALL = 3",
        "LONGEST_CALL = 3000",
        "platforms/git/test_driver.py::test_an_answer_that_drips_times_out",
    ),
    "faults: a long command runs beside the passes": (
        "sync/background.py",
        "name=PREFIX + name).start()",
        "name=PREFIX + name).run()",
        "platforms/nova_config/test_deploying.py::test_a_long_command_delays_no_commit_and_the_next_revision_waits_for_it",
    ),
    "other writers: a target is recognised": (
        "sync/clients.py",
        "not type.recognises(client, target.identity)",
        "False",
        "safety/test_other_writers.py::test_an_address_that_now_leads_to_another_cray_system_gets_no_write",
    ),
    "other writers: a restore freezes the site": (
        "sync/restores.py",
        "    if doubt:\n",
        "    if False:\n",
        "safety/test_restores.py::test_an_old_backup_freezes_the_site_until_someone_has_looked",
    ),
    "other writers: a restore is noticed from a new data folder": (
        "sync/restores.py",
        "    except FileNotFoundError:\n        return None",
        '    except FileNotFoundError:\n        return ""',
        "safety/test_restores.py::test_an_old_backup_freezes_the_site_until_someone_has_looked[empty]",
    ),
    "other writers: a repository is recognised": (
        "platforms/git/client/branch.py",
        "if not offer.is_shared:",
        "if False:",
        "platforms/git/test_target.py::test_another_repository_gets_no_write_until_an_admin_accepts_it",
    ),
    "other writers: a slow fight ends": (
        "sync/outcomes.py",
        "FIGHT_OVER_A_FIELD if is_alike else FIGHT_OVER_AN_OBJECT",
        "FIGHT_OVER_AN_OBJECT",
        "safety/test_other_writers.py::test_a_slow_fight_stops_until_the_record_changes",
    ),
    "isolation: the visibility rule": (
        "tenants/access.py",
        "    if user.is_approver:\n        return queryset",
        "    if user.is_active:\n        return queryset",
        "safety/test_isolation.py::test_another_tenants_record_answers_as_one_that_does_not_exist",
    ),
    "isolation: a read-only token": (
        "tenants/authentication.py",
        "not read_only or",
        "True or",
        "safety/test_isolation.py::test_every_route_as_every_person",
    ),
    "isolation: another tenant's hold": (
        "sync/pausing.py",
        "if is_private else",
        "if False else",
        "safety/test_isolation.py::test_another_tenants_hold_does_not_show_in_the_status_of_a_shared_object",
    ),
    "isolation: another tenant's blocker": (
        "sync/reconciler.py",
        "resource.tenant_id not in (None, waiter.tenant_id)",
        "False",
        "safety/test_isolation.py::test_another_tenants_blocker_does_not_show_in_the_status_of_a_shared_object",
    ),
    "isolation: another tenant's part of a plan": (
        "approvals/visibility.py",
        "part_of(request.plan, tenants)",
        "part_of(request.plan, None)",
        "safety/test_isolation.py::test_a_request_for_two_tenants_shows_each_only_its_own_part",
    ),
    "text: formulas are escaped": (
        "core/tables.py",
        'f"\'{cell}" if',
        "cell if",
        "safety/test_isolation.py::test_no_export_has_a_cell_that_a_spreadsheet_would_run",
    ),
    "text: commands are quoted": (
        "platforms/openstack/project_kind.py",
        "shlex.join(",
        '" ".join(',
        "safety/test_text.py::test_no_text_that_a_spec_accepts_runs_in_a_command_or_adds_a_line_to_a_file",
    ),
    "text: a webhook's address is checked": (
        "portal/notify/addresses.py",
        "list(filter(is_allowed, found))",
        "found",
        "portal/test_notify.py::test_loopback_is_not_reached_unless_listed",
    ),
    "limits: the rate": (
        "portal/limits.py",
        "return self.excess <= 0",
        "return True",
        "safety/test_limits.py::test_a_flood_is_told_when_to_come_back_and_slows_no_other_token",
    ),
    "limits: the strict JSON parser": (
        "portal/settings.py",
        "portal.limits.JSONParser",
        "rest_framework.parsers.JSONParser",
        "safety/test_odd_input.py::test_an_odd_body_is_refused",
    ),
    "assumptions: only the API's own error is about the object": (
        "sync/drivers/http.py",
        "if cause in (Cause.MISSING, Cause.CONFLICT, Cause.REFUSED):",
        "if False:",
        "safety/test_faults.py::test_errors_are_named_change_nothing_and_are_outlived[Hsm]",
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

    command = [sys.executable, "-m", "pytest", "--quiet", "--exitfirst", "--tb=line", f"tests/{test}"]
    report = subprocess.run(command, cwd=copy, capture_output=True, text=True).stdout
    assert f"FAILED tests/{test}" in report, report
    print(name, "->", report.partition("\nE ")[2].partition("\n")[0].strip()[:150])
