import os
import pkgutil

import pytest
from django.db.models.signals import post_migrate
from hypothesis import settings

from sandbox.tools import Unavailable
from tests import fixtures

pytest_plugins = [module.name for module in pkgutil.iter_modules(fixtures.__path__, "tests.fixtures.")]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_sessionstart():
    """Roles decide, not Django's permissions, and making those again after each test is slow."""
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")


def pytest_itemcollected(item):
    has_fixture = {"django_db_setup", "serve"} & set(item.fixturenames)
    if has_fixture or item.get_closest_marker("django_db") or hasattr(item.module, "ON_POSTGRES"):
        item.add_marker("database")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A back end that can't run here skips its tests, with the reason. In CI every skip fails."""
    if call.excinfo and call.excinfo.errisinstance(Unavailable):
        call.excinfo = pytest.ExceptionInfo.from_exception(
            _raised(pytest.skip.Exception(str(call.excinfo.value)))
        )
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped, which fails in CI: {report.longrepr}"
    return report


def _raised(exception):
    try:
        raise exception
    except type(exception) as raised:
        return raised
