import pytest
from hypothesis import given
from hypothesis import strategies as st

from platforms.openstack.affinity import hosts_needed, offending_hosts
from platforms.openstack.nova_config import Abilities
from platforms.openstack.sizing import Host, sizes


def test_a_gpu_host_is_shared_out_by_its_devices():
    found = sizes([Host(64, 262144, 2000, Abilities({"h100": 2}))] * 2)
    assert [size.name for size in found] == [
        "4c-15g",
        "16c-60g",
        "32c-120g-1xh100",
        "64c-240g",
        "64c-240g-2xh100",
    ]
    assert found[-1].extra_specs == {"pci_passthrough:alias": "h100:2"}


def test_a_host_with_only_dedicated_cpus_gets_only_pinned_flavors():
    found = sizes([Host(64, 262144, 2000, Abilities(dedicated_cpus=48))])
    assert [size.name for size in found] == ["3c-15g-pinned", "12c-60g-pinned"]
    assert found[0].extra_specs == {"hw:cpu_policy": "dedicated"}


abilities = st.builds(
    Abilities, st.dictionaries(st.sampled_from(["a", "b"]), st.integers(0, 10)), st.none() | st.integers(0, 8)
)
hosts = st.builds(Host, st.integers(8, 512), st.integers(0, 2**22), st.integers(0, 10**6), abilities)


@given(st.lists(hosts, max_size=4))
def test_every_size_fits_a_host_and_has_a_name_of_its_own(hosts):
    found = sizes(hosts)
    assert len({size.name for size in found}) == len(found)
    for size in found:
        assert any(
            1
            <= size.cpus
            <= (host.cpus if host.abilities.shared_cpus is None else host.abilities.shared_cpus)
            and 1024 <= size.memory_gb * 1024 <= host.memory_mb - 2048
            and size.disk_gb <= host.disk_gb
            and size.devices <= host.abilities.aliases.get(size.alias, 0)
            for host in hosts
        )


@pytest.mark.parametrize(
    ("policy", "per_host", "hosts", "offending"),
    [
        ("anti-affinity", None, ["a", "b", "", ""], set()),
        ("anti-affinity", None, ["a", "a", "b"], {"a"}),
        ("anti-affinity", 2, ["a", "a", "b", "b", "b"], {"b"}),
        ("soft-anti-affinity", None, ["a", "a"], {"a"}),
        ("affinity", None, ["a", "a", ""], set()),
        ("soft-affinity", None, ["a", "b"], {"a", "b"}),
    ],
)
def test_a_policy_is_judged_by_its_servers_hosts(policy, per_host, hosts, offending):
    assert offending_hosts(policy, per_host, hosts) == offending


@pytest.mark.parametrize(
    ("policy", "per_host", "needed"),
    [
        ("anti-affinity", None, 5),
        ("anti-affinity", 2, 3),
        ("affinity", None, 1),
        ("soft-anti-affinity", None, 0),
    ],
)
def test_the_hosts_that_five_servers_need(policy, per_host, needed):
    assert hosts_needed(policy, 5, per_host) == needed
