"""A second cloud, set up as some sites have theirs. Starting it takes too long for every run."""

import pytest

from platforms.openstack.client import OpenStack
from sandbox import openstack
from tests.platforms.openstack.helpers import pool

pytestmark = pytest.mark.soak


@pytest.fixture
def cloud(tmp_path, request):
    with openstack.openstack(tmp_path / "cloud", request.param) as cloud:
        yield cloud


@pytest.mark.parametrize("cloud", [{"api": {"max_limit": 2}}], indirect=True)
def test_every_list_is_read_past_nova_s_max_limit(cloud):
    flavors = [cloud.add_flavor(f"flavor{number}") for number in range(5)]
    for number in range(5):
        cloud.boot(cloud.admin, flavors[0])
        cloud.admin.compute.create_server_group(name=f"group{number}", policy="affinity")
    nova = OpenStack(cloud.clouds_yaml, timeout=120).nova
    lists = (nova.flavors(), nova.servers(), nova.server_groups(), nova.hypervisors())
    assert [len(found) for found in lists] == [5, 5, 5, 6]


@pytest.mark.parametrize("cloud", [{"quota": {"driver": "nova.quota.UnifiedLimitsDriver"}}], indirect=True)
def test_a_quota_that_nova_ignores_is_named_and_holds_once_it_is_set_in_keystone(site, cloud, connected):
    request = site.apply(pool(count=1))
    site.until(request, "failed")
    assert "in Keystone: cores=64, instances=64, ram=262144" in site.reasons()

    keystone = cloud.admin.identity
    nova = {"service_id": next(keystone.services(type="compute")).id, "region_id": "RegionOne"}
    for name, limit in {"class:VCPU": 64, "servers": 64, "class:MEMORY_MB": 262144}.items():
        keystone.create_registered_limit(resource_name=name, default_limit=limit, **nova)
    site.sync()
    site.until(request)
