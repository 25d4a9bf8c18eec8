import pytest

from sandbox.proxy import Proxy
from tests.safety import benches


@pytest.fixture
def proxy():
    with Proxy() as proxy:
        yield proxy


@pytest.fixture(params=[*benches.WITH_NODES, benches.Git], ids=lambda bench: bench.__name__)
def bench(request, site, proxy):
    return request.param(request, site, proxy)
