import json
import re

import pytest
from django.core import serializers

from approvals import importing
from core.errors import Invalid, explain
from core.models import Event, Record
from platforms.nova_config import helm, rules
from platforms.nova_config.models import Deployment
from sync.models import Resource
from tests.platforms.kubernetes.lab import pool
from tests.platforms.nova_config.rig import (
    H100,
    PATH,
    SITE_VALUES,
    confirm,
    exception,
    gpu,
    open_steps,
    profile,
    removal,
)

INTEL = profile(nodes="k[1-2]", cpu_shared_set="0-15", options={"DEFAULT.reserved_host_memory_mb": 2097152})


def refusal(site, *specs):
    with pytest.raises(Invalid) as raised:
        site.file(*specs)
    return explain(raised.value)


def test_commits_then_deploys_then_labels(site, nova):
    request = site.apply(H100, INTEL, gpu("k[2-3]"))
    assert nova.row()["stage"] == "approved"
    site.until(lambda: "deploy" in open_steps())
    assert nova.repository.subjects()[0].startswith(f"Tenantry request {request.pk}")
    assert (nova.row()["stage"], nova.row()["commit"]) == ("committed", nova.repository.head())
    assert open_steps()["deploy"].wanted["commands"] == [
        f"helm upgrade --install nova openstack-helm/nova --namespace openstack -f {PATH}"
    ]
    assert (nova.label("k1"), site.status(site.record("pci-alias", "nova/h100"))) == (None, "waiting")

    confirm(site)
    site.until(request)
    assert nova.row()["stage"] == "deployed"
    assert nova.text().startswith(SITE_VALUES)
    assert "'2097152'" in nova.text()
    assert (nova.label("k1"), nova.label("k4")) == ("intel", None)
    spec = '{"address": "0000:3f:00.0", "vendor_id": "10de", "product_id": "2330"}'
    both, only_gpu = nova.options("k2"), nova.options("k3")
    assert (both["compute"], both["pci"]["device_spec"]) == ({"cpu_shared_set": ["0-15"]}, [spec])
    assert ("compute" not in only_gpu, only_gpu["pci"]["device_spec"]) == (True, [spec])

    head = nova.repository.head()
    site.sync()
    assert nova.repository.head() == head
    everything = [
        *Resource.objects.all(),
        *Event.objects.all(),
        *Record.objects.all(),
        *Deployment.objects.all(),
    ]
    assert "hunter2" not in serializers.serialize("json", [*everything, request])


def test_removing_everything_gives_back_the_sites_file_and_labels(site, nova):
    nova.deploy(H100, INTEL, exception("k3", reserved_host_cpus=2))
    nova.deploy(removal(H100), removal(INTEL), removal(exception("k3")))
    assert (nova.text(), nova.label("k1")) == (SITE_VALUES, None)
    site.make_live({"kind": "nova-deployment", "name": "nova", "remove": True})
    assert not Record.objects.filter(kind__contains="nova")


def test_the_plan_says_which_pods_restart(site, nova):
    def pods(*specs):
        return re.findall(r"Compute pods (\w+).*?: (\S+)\.", site.notes(site.file(*specs)))

    nova.deploy(INTEL)
    assert pods(profile(cpu_shared_set="0-7")) == [("restart", "k[1-2]")]
    assert pods(profile("amd", nodes="k3", reserved_host_cpus=1)) == [("are", "k[3-4]")]
    assert pods(exception("k4", reserved_host_cpus=1)) == [("are", "k[1-4]")]
    assert pods(H100) == [("restart", "k[1-4]")]
    assert "APIs, scheduler and conductor restart" in site.notes(site.file(H100))

    nova.repository.commit({PATH: nova.text().replace("memcache_secret_key", "other")})
    site.sync()
    assert pods(profile(cpu_shared_set="0-7")) == [("restart", "k[1-4]")]


def test_moving_a_node_takes_only_a_label(site, nova):
    nova.deploy(INTEL, profile("amd", reserved_host_cpus=1))
    head = nova.repository.head()
    site.make_live(profile(nodes="k1"), profile("amd", nodes="k2"))
    assert (nova.repository.head(), nova.label("k2")) == (head, "amd")


def test_a_node_keeps_its_settings_and_its_pool_while_a_deploy_is_awaited(site, nova):
    nova.deploy(INTEL, gpu("k1"))
    before = nova.options("k1")
    site.apply(gpu("k1", "56:00.0"))
    site.make_live(pool(nodes="k1"))
    site.until(lambda: "deploy" in open_steps())
    assert nova.options("k1") == before
    confirm(site)
    site.until(site.record("nova-deployment", "nova"))
    assert len(nova.options("k1")["pci"]["device_spec"]) == 2


def test_an_exception_goes_on_top_of_all_else_and_each_option_names_its_source(site, nova):
    nova.kube.label("k1", {"kubernetes.io/hostname": "short"})
    site.sync()
    quiet = exception("k1", cpu_shared_set="8-15", unset=["DEFAULT.cpu_allocation_ratio"])
    nova.deploy(H100, INTEL, gpu("k1"), quiet)
    assert nova.options("k1")["DEFAULT"] == {"reserved_host_memory_mb": ["2097152"]}

    def sources(name):
        [node] = site.api("admin").get(f"/api/v1/nodes/?name={name}").json()["results"]
        found = site.api("approver").get(f"/api/v1/nodes/{node['id']}/nova/").json()
        assert site.api("blue-lead").get(f"/api/v1/nodes/{node['id']}/nova/").status_code == 404
        return (
            found["override"],
            found["aliases"],
            {each["name"]: each["source"] for each in found["options"]},
        )

    assert sources("k1") == (
        "host short",
        {"h100": 1},
        {
            "reserved_host_memory_mb": "the profile intel",
            "cpu_shared_set": "the exception k1",
            "alias": "the aliases",
            "device_spec": "its PCI devices",
        },
    )
    assert sources("k4")[2]["cpu_allocation_ratio"] == f"the base of {PATH}"


def test_passthrough_waits_for_the_iommu_group(site, nova):
    request = site.apply(H100, gpu("k1", iommu_group=None))
    confirm(site)
    site.until(lambda: list(open_steps()) == ["iommu"])
    assert "0000:3f:00.0 on k1" in open_steps()["iommu"].wanted["instructions"]
    assert ("device_spec" in nova.text(), site.status(request)) == (False, "waiting")

    listing = b"/sys/kernel/iommu_groups/41/devices/0000:3f:00.0"
    nova.deploy(*importing.importers["lspci"].run(listing, "k8s", {"nodes": "k1"}).specs)
    assert (site.status(request), len(nova.options("k1")["pci"]["device_spec"])) == ("live", 1)


def test_a_profiles_device_spec_waits_for_the_group_too_and_flags_a_shared_one(site, nova):
    site.make_live(gpu("k1", iommu_group=None, passthrough=False))
    request = site.apply(profile(nodes="k[1-2]", device_specs=[{"vendor_id": "10de", "product_id": "2330"}]))
    assert "No devices are recorded on k2" in site.notes(request)
    site.until(lambda: "device_spec" in nova.text() and "iommu" in open_steps())
    assert "deploy" not in open_steps()
    neighbour = gpu("k1", "3f:00.1", product="22ba", passthrough=False)
    request = nova.deploy(gpu("k1", passthrough=False), neighbour)
    assert "0000:3f:00.0 shares its IOMMU group with 0000:3f:00.1" in site.notes(request)
    assert nova.label("k1") == "intel"


def test_nothing_that_breaks_a_cloud_can_be_asked_for(site, nova):
    nova.kube.add_node("compute-node-000001.example.com", labels={"openstack-compute-node": "enabled"})
    site.sync()
    site.apply(INTEL, H100, {"kind": "nova-deployment", "options": {"pci": {"report_in_placement": True}}})
    scheduler = {"kind": "nova-scheduler", "options": {"filter_scheduler.pci_in_placement": "true"}}
    attempts = {
        "reserved_host_cpus can't be used with cpu_shared_set": profile(
            "amd", nodes="k2", reserved_host_cpus=1
        ),
        "disagree on cpu_shared_set": profile("amd", nodes="k2", cpu_shared_set="0-3"),
        "overlap": exception("k1", cpu_dedicated_set="15-31"),
        "CPU 32 is not online": profile(cpu_shared_set="0-32"),
        "no CPU is left": profile(cpu_shared_set="1,^1"),
        "rising range": profile(cpu_shared_set="7-0"),
        "newline": profile(options={"DEFAULT.host": "a\ndebug = true"}),
        "with its section": profile(options={"DEFAULT.a\nb": "1"}),
        "one line of this option": profile(options={"DEFAULT.enabled_apis": ["a", "b"]}),
        "stores no secrets": profile(options={"neutron.password": "x"}),
        "nova-scheduler": profile(options={"filter_scheduler.enabled_filters": "ComputeFilter"}),
        "pci-alias": profile(options={"pci.alias": "{}"}),
        "vendorid": profile(device_specs=['{"vendorid": "10de"}']),
        "any device": profile(options={"pci.device_spec": "{}"}),
        "rules out devname": profile(device_specs=[{"devname": "eth0"}]),
        "won't start without it": {"kind": "nova-deployment", "options": None},
        "an alias has one line": scheduler,
        "not a valid choice": {"kind": "nova-scheduler", "filters": ["RamFilter"]},
        "four hex digits": H100 | {"devices": ["10de:233"]},
        "as type-PF": gpu("k1", sriov="pf"),
        "prefix": {"kind": "nova-deployment", "label_key": "example.com/pool"},
        "would lose their settings": {"kind": "nova-deployment", "label_key": "other"},
        "20th character": exception("compute-node-000001.example.com", reserved_host_cpus=1),
        "no compute node k[5-7]": profile(nodes="k[4-7]"),
        "has this already": {"kind": "nova-deployment", "name": "second", "git": "vcs", "path": PATH},
    }
    for words, spec in attempts.items():
        assert words in refusal(site, spec)


def test_the_sites_base_counts_in_the_merged_result_even_if_it_changed_after_the_plan(site, nova):
    request = site.file(INTEL)
    theirs = SITE_VALUES + "      reserved_host_cpus: 2\n"
    site.approve(request)
    nova.repository.commit({PATH: theirs})
    site.until(lambda: "would break Nova" in site.reasons())
    assert nova.text() == theirs
    assert "reserved_host_cpus" in refusal(site, profile("amd", nodes="k3", cpu_shared_set="0-3"))


@pytest.mark.parametrize("read_first", [True, False])
def test_the_sites_own_aliases_are_never_overwritten(site, rig, read_first):
    theirs = (
        SITE_VALUES
        + """    pci:\n      alias: '{"name": "nic", "vendor_id": "8086", "product_id": "1889"}'\n"""
    )
    if read_first:
        rig.connect(theirs)
        assert "import nova-values" in refusal(site, H100)
    else:
        rig.repository.commit({PATH: theirs})
        site.apply({"kind": "nova-deployment", "git": "vcs", "path": PATH}, H100)
        site.until(lambda: "import nova-values" in site.reasons())
    assert rig.text() == theirs


def test_filters_join_a_list_that_stays_the_sites(site, rig):
    def filters():
        return rules.enabled_filters(rig.options("k1"))

    rig.connect(SITE_VALUES + "    filter_scheduler:\n      enabled_filters: ComputeFilter, JsonFilter\n")
    scheduler = {"kind": "nova-scheduler", "name": "nova", "isolate_tenants": True, "filters": ["JsonFilter"]}
    assert rig.deploy(scheduler).plan["confirm"] == "nova"
    assert filters() == ["ComputeFilter", "JsonFilter", "AggregateMultiTenancyIsolation"]
    assert rig.options("k1")["scheduler"] == {"limit_tenants_to_placement_aggregate": ["true"]}

    rig.repository.commit({PATH: rig.text().replace("AggregateMultiTenancyIsolation", "IoOpsFilter")})
    site.sync()
    assert filters() == ["ComputeFilter", "JsonFilter", "IoOpsFilter", "AggregateMultiTenancyIsolation"]
    download = site.api("admin").get(f"/api/v1/nova-deployments/{rig.row()['id']}/values/").content
    assert helm.load(download)["conf"]["nova"]["filter_scheduler"]["enabled_filters"].split(",") == filters()
    rig.deploy(removal(scheduler))
    assert filters() == ["ComputeFilter", "JsonFilter", "IoOpsFilter"]


def test_without_git_the_values_are_a_download_for_staff(site, rig):
    site.apply({"kind": "nova-deployment", "kubernetes": "k8s"}, H100)
    site.until(lambda: "deploy" in open_steps())
    assert "-f YOUR-VALUES.yaml -f nova-values.yaml" in open_steps()["deploy"].wanted["commands"][0]
    url = f"/api/v1/nova-deployments/{rig.row()['id']}/values/"
    values = helm.load(site.api("approver").get(url).content)
    assert list(values["conf"]) == ["nova"]
    assert [json.loads(line)["product_id"] for line in values["conf"]["nova"]["pci"]["alias"]["values"]] == [
        "2330",
        "1e30",
    ]
    assert site.api("blue-lead").get(url).status_code == 404


def test_the_export_changes_nothing_when_applied(site, nova):
    nova.deploy(
        H100,
        INTEL,
        gpu("k1"),
        exception("k3", reserved_host_cpus=0),
        {"kind": "nova-scheduler", "isolate_tenants": True},
    )
    request = site.file(
        *(spec for spec in importing.export_specs() if spec["kind"].startswith(("nova", "pci")))
    )
    assert {change["action"] for change in request.plan["changes"]} == {"keep"}
    assert (request.plan["effects"], request.plan["notes"]) == ([], [])
