import pytest


@pytest.fixture
def connected(site, cloud, connect_cloud):
    """The cloud as a target, and the tenants blue and red. Of their people, blue-lead has an account."""
    cloud.add_user("blue-lead")
    site.add_tenants()
    return connect_cloud()


@pytest.fixture
def nova(cloud):
    return cloud.admin.compute
