import pytest
from openstack.exceptions import BadRequestException

from core.errors import Invalid
from tests.pages.visitor import Visitor
from tests.platforms.nova_config.rig import confirm, gpu
from tests.platforms.openstack.helpers import aggregates, pool


def test_a_tenant_boots_with_the_gpus_that_it_asked_for_and_another_project_cannot(
    site, cloud, nova, connected
):
    settings = site.apply(
        {"kind": "nova-deployment", "target": "cloud"},
        {"kind": "pci-alias", "name": "gpu", "devices": ["10de:2330"]},
        {"kind": "pci-alias", "name": "elsewhere", "devices": ["10de:1c30"]},
        gpu("compute[1-2]"),
        gpu("compute[1-2]", "56:00.0"),
        {"kind": "tenant", "name": "blue", "quota": {"gpus": 2}},
    )
    confirm(site)
    confirm(site, "label")
    site.until(settings)
    with pytest.raises(Invalid, match="GPUs"):
        site.file(pool(count=2, needs={"gpus": 2}), by="blue-lead")
    site.make_live(pool(count=1, needs={"gpus": 2}), by="blue-lead")
    (host,) = aggregates(cloud)["blue.gpu"]

    blue, other = cloud.connect("blue-lead", "blue"), cloud.add_project("other")
    given = {
        f.extra_specs.get("pci_passthrough:alias"): f for f in blue.compute.flavors(get_extra_specs=True)
    }
    assert given.keys() == {None, "gpu:1", "gpu:2"}
    assert (
        f"--flavor {given['gpu:1'].name}"
        in Visitor(site.user("blue-lead")).open(site.record("pool", "blue/gpu")).text
    )
    with pytest.raises(BadRequestException, match="could not be found"):
        cloud.boot(other, given["gpu:1"].id)
    public = cloud.add_flavor()
    nova.create_flavor_extra_specs(public, {"pci_passthrough:alias": "gpu:2"})
    (shared,) = set(cloud.gpu_hosts) - {host}
    assert [cloud.boot(other, public).compute_host for _ in range(2)] == [shared, None]
    assert [cloud.boot(blue, given["gpu:1"].id).compute_host for _ in range(2)] == [host, host]
