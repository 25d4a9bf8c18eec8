import os
import pkgutil

import pytest
from django.db.models.signals import post_migrate
from hypothesis import settings

from sandbox.tools import Unavailable
from tests import fixtures
from tests.outside import REFERENCE

pytest_plugins = [module.name for module in pkgutil.iter_modules(fixtures.__path__, "tests.fixtures.")]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# The fixtures that start a server or a browser. A test that starts its own is marked `slow` by hand.
SERVERS = {
    *("cluster", "stock_cluster", "own_cluster", "running_cloud", "openstack_python", "hsm", "https"),
    *("serve", "chromium", "running_provider", "proxy", "ssh"),
}


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="leave out what needs a server or is slow")


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    is_worker = hasattr(config, "workerinput")
    if config.option.fast and not is_worker and config.option.numprocesses is None:
        config.option.numprocesses, config.option.dist = "auto", "worksteal"
    return (yield)


def pytest_sessionstart():
    """Roles decide, not Django's permissions, and making those again after each test is slow."""
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")


def pytest_itemcollected(item):
    has_fixture = {"django_db_setup", "serve"} & set(item.fixturenames)
    if has_fixture or item.get_closest_marker("django_db") or hasattr(item.module, "ON_POSTGRES"):
        item.add_marker("database")
    if SERVERS & set(item.fixturenames):
        item.add_marker("slow")


def pytest_collection_modifyitems(config, items):
    if config.option.fast:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_fixture_setup(fixturedef, request):
    if request.config.option.fast and fixturedef.argname in SERVERS:
        pytest.fail(f"This test asks for {fixturedef.argname} as it runs, so mark it `slow`.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """What can't run here is skipped, with the reason. The project's CI has all, so there a skip fails."""
    if call.excinfo and call.excinfo.errisinstance(Unavailable):
        call.excinfo = pytest.ExceptionInfo.from_exception(
            _raised(pytest.skip.Exception(str(call.excinfo.value)))
        )
    report = yield
    if report.skipped and os.environ.get("CI") and REFERENCE.is_dir():
        report.outcome, report.longrepr = "failed", f"Skipped, which fails in CI: {report.longrepr}"
    return report


def _raised(exception):
    try:
        raise exception
    except type(exception) as raised:
        return raised
