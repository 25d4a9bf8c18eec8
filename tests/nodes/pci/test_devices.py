import pytest

from approvals import importing
from core.errors import Invalid
from nodes.models import Node
from nodes.pci.models import Device
from tests.fixtures.toy import pool

LSPCI = """\
02:00.0 VGA compatible controller [0300]: ASPEED Technology, Inc. ASPEED Graphics Family [1a03:2000] (rev 52)
3e:00.0 PCI bridge [0604]: Intel Corporation Device [8086:352a] (rev 04)
3f:00.0 3D controller [0302]: NVIDIA Corporation GA103 [10de:2321] (rev a1)
56:00.0 3D controller [0302]: NVIDIA Corporation GA103 [10de:2321] (rev a1)
56:00.1 Audio device [0403]: NVIDIA Corporation Device [10de:22ba] (rev a1)
"""
GROUPS = "".join(
    f"/sys/kernel/iommu_groups/{group}/devices/0000:{address}\n"
    for group, address in [(1, "00:00.0"), (7, "3e:00.0"), (7, "3f:00.0"), (8, "56:00.0"), (8, "56:00.1")]
)


def imported(text, format="lspci", **options):
    return importing.importers[format].run(text.encode(), "", options).specs


def device(nodes="n1", address="3f:00.0", **facts):
    return {"kind": "pci-device", "nodes": nodes, "address": address, **facts}


def stored(field, address="0000:3f:00.0"):
    return dict(Device.objects.filter(address=address).values_list("node__name", field))


@pytest.fixture
def site(site):
    site.apply(*({"kind": "node", "name": f"gpu{number}"} for number in (1, 2, 3)))
    return site


def test_a_listing_describes_a_range_of_nodes_and_counts_their_gpus(site):
    site.apply(*imported(LSPCI, nodes="gpu[1-2]"))
    assert Device.objects.count() == 10
    assert dict(Node.objects.values_list("name", "gpus")) == {"gpu1": 2, "gpu2": 2, "gpu3": 0}
    assert "H100" in Node.objects.get(name="gpu1").gpu_model
    [row] = site.api("admin").get("/api/v1/pci-devices/?node=gpu2&product=2321&q=56:").json()["results"]
    assert (row["address"], row["device_class"], "H100" in row["name"]) == ("0000:56:00.0", "0302", True)

    site.apply(device("gpu[1-2]", "56:00.0", remove=True))
    assert Node.objects.get(name="gpu1").gpus == 1


def test_groups_are_added_later_and_a_shared_one_is_flagged(site):
    site.apply(*imported(LSPCI, nodes="gpu[1-2]", passthrough="10de:2321"))
    request = site.apply(*imported(f"[root@gpu1 ~]# find /sys/kernel/iommu_groups -type l\n{GROUPS}"))
    assert stored("iommu_group") == {"gpu1": 7, "gpu2": None}
    assert stored("passthrough") == {"gpu1": True, "gpu2": True}
    assert "On gpu1, 0000:56:00.0 shares its IOMMU group with 0000:56:00.1" in site.notes(request)
    assert "3f:00.0 shares" not in site.notes(request)
    assert "until a nova-deployment runs there" in site.notes(request)


def test_a_range_keeps_the_facts_on_which_its_nodes_differ(site):
    ids = {"vendor": "10DE", "product": "0x2321"}
    site.apply(device("gpu1", **ids, iommu_group=7, passthrough=True), device("gpu2", **ids, iommu_group=9))
    site.apply(device("gpu[1-3]", numa_node=0))
    assert stored("iommu_group") == {"gpu1": 7, "gpu2": 9, "gpu3": None}
    assert stored("passthrough") == {"gpu1": True, "gpu2": False, "gpu3": False}
    assert stored("product") == dict.fromkeys(["gpu1", "gpu2", "gpu3"], "2321")


def test_another_card_in_the_slot_is_not_passed_through_unasked(site):
    site.apply(device("gpu1", vendor="10de", product="2321", passthrough=True, iommu_group=7))
    request = site.apply(device("gpu1", vendor="144d", product="a80a"))
    assert (stored("passthrough"), stored("iommu_group")) == ({"gpu1": False}, {"gpu1": None})
    assert request.plan["changes"][0]["after"]["passthrough"] is False


def test_the_export_gives_the_same_devices_again(site):
    site.apply(*imported(LSPCI + GROUPS, nodes="gpu[1-3]", passthrough="3f:00.0"))
    specs = [spec for spec in importing.export_specs() if spec["kind"] == "pci-device"]
    assert len(specs) == 5
    assert {change["action"] for change in site.file(*specs).plan["changes"]} == {"keep"}


def test_a_spreadsheet_may_have_lost_its_leading_zeros(site):
    sheet = "Host;PCI address;Vendor ID;Device ID;Class;NUMA;SR-IOV;Passed through\n"
    sheet += "gpu1;3F:00.0;8086;953;108;-1;no;Yes\n"
    site.apply(*imported(sheet, "pci-devices"))
    found = Device.objects.get()
    assert (found.product, found.device_class, found.numa_node, found.passthrough) == (
        "0953",
        "0108",
        None,
        True,
    )


@pytest.mark.parametrize(
    ("facts", "field"),
    [
        ({"nodes": "gpu[3-4]"}, "nodes"),
        ({"nodes": "gpu[1"}, "nodes"),
        ({"address": "3f:20.0"}, "address"),
        ({"product": "1E+30"}, "product"),
        ({"device_class": 194}, "device_class"),
        ({"device_class": "0604", "passthrough": True}, "passthrough"),
    ],
)
def test_a_bad_spec_names_its_field(site, facts, field):
    with pytest.raises(Invalid) as raised:
        site.file(device("gpu1", vendor="10de", product="2321") | facts)
    assert list(raised.value.detail["changes"][0]) == [field]


def test_a_listing_must_say_whose_it_is(site):
    with pytest.raises(Invalid, match="--nodes"):
        imported(LSPCI)
    with pytest.raises(Invalid, match="no device 0000:99:00"):
        imported(LSPCI, nodes="gpu1", passthrough="99:00.0")


def test_discovery_and_devices_give_one_gpu_count_which_outlives_a_link(site, toy):
    toy.hardware["n1"]["gpus"], toy.hardware["n2"]["gpus"] = 8, 1
    site.sync()
    request = site.apply(*imported(LSPCI, nodes="n[1-2]"))
    assert [Node.objects.get(name=name).gpus for name in ("n1", "n2")] == [8, 2]
    assert "more GPUs on n1" in site.notes(request)
    site.apply({"kind": "node", "name": "gpu1", "names": {"toy": "n2"}})
    assert Node.objects.get(name="gpu1").pci_devices.count() == 5
    assert Node.objects.get(name="gpu1").gpus == 2


def test_a_tenant_sees_only_the_devices_of_its_own_nodes_and_changes_none(site, toy):
    site.apply(*imported(LSPCI, nodes="n[1-2]"))
    site.make_live(pool(nodes="n1"))
    assert {row["node"] for row in site.api("blue-dev").get("/api/v1/pci-devices/").json()["results"]} == {
        "n1"
    }
    assert site.api("red-lead").get("/api/v1/pci-devices/").json()["count"] == 0
    with pytest.raises(Invalid, match="Only an admin"):
        site.file(device(passthrough=True), by="blue-lead")


def test_queries_do_not_grow_with_the_range(site, django_assert_max_num_queries):
    site.apply(*({"kind": "node", "name": f"big{number}"} for number in range(200)))
    with django_assert_max_num_queries(90):
        site.file(*imported(LSPCI, nodes="big[0-199]"))
