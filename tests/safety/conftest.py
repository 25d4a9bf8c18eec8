import pytest
from django.core.signals import request_started

from sandbox.proxy import Proxy
from tests.safety import benches


@pytest.fixture
def proxy():
    with Proxy() as proxy:
        yield proxy


@pytest.fixture(params=[*benches.WITH_NODES, benches.Git], ids=lambda bench: bench.__name__)
def bench(request, site, proxy):
    return request.param(request, site, proxy)


@pytest.fixture(autouse=True)
def tally(request, caplog):
    """A soak says how many calls it made to the portal, in place of a line for each."""

    def count(**details):
        calls.append(None)

    calls = []
    if request.node.get_closest_marker("soak"):
        for logger in ("http", "audit"):
            caplog.set_level("WARNING", logger)
        request_started.connect(count)
    yield
    if calls:
        print(f" {len(calls):,} calls")


@pytest.fixture(autouse=True)
def no_lingering(monkeypatch):
    """The tests poll, so a pass need not wait for what is about to be due."""
    monkeypatch.setattr("sync.reconciler.LINGER", 0)
