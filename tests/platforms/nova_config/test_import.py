import json
import re
from functools import reduce

import pytest

from core import yamlio
from core.errors import Invalid
from core.models import Record
from platforms.nova_config import helm
from platforms.nova_config.chart import Release
from platforms.nova_config.explain import read_nodes
from tests.platforms.nova_config.rig import (
    H100,
    PATH,
    SITE_VALUES,
    confirm,
    gpu,
    imported,
    open_steps,
    profile,
    removal,
)

OVERRIDES = """\
    pci:
      alias: >-
        {"name":"p2000", "product_id":"1c30", "vendor_id":"10de"}
  overrides:
    nova_compute:  # one entry a CPU type
      labels:
        - label: {key: cpu-type, values: [amd]}
          conf: {nova: {DEFAULT: {reserved_host_cpus: 1, cpu_allocation_ratio: null}}}
        - label: {key: cpu-type, values: ["12700"]}
          conf: {nova: {compute: {cpu_shared_set: 0-15}}}
      hosts:
        - name: k2
          conf: {nova: {libvirt: {cpu_mode: host-passthrough}}}
"""


def effective(values, nodes):
    release = Release(values)
    return {node.name: (entry := release.entry(node.labels)) and release.options(entry) for node in nodes}


def adopt_and_download(site, text):
    site.apply(*imported(text))
    pk = site.record("nova-deployment", "nova").pk
    return helm.load(site.api("admin").get(f"/api/v1/nova-deployments/{pk}/values/").content)


@pytest.fixture
def cluster_alone(site):
    """Adopting needs no connection."""
    site.apply({"kind": "target", "name": "k8s", "type": "kubernetes", "credentials": "absent"})


@pytest.mark.parametrize("case", ["01", "02", "03", "04", "05", "06", "09"])
def test_adopted_values_give_each_node_what_the_real_chart_gave(site, cluster_alone, reference, case):
    [folder] = (reference / "openstack" / "golden").glob(f"{case}-*")
    values = adopt_and_download(site, (folder / "values.yaml").read_text())
    nodes = read_nodes((folder / "nodes.yaml").read_bytes())
    assert effective(values, nodes) == json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("example", range(3))
def test_adopts_the_examples_of_the_procedure(site, cluster_alone, reference, example):
    guide = (reference / "sources" / "nova-node-overrides.txt").read_text()
    text = re.findall(r"^conf:\n(?: .*\n)+", guide, re.MULTILINE)[example]
    if "${NODE_NAME}" in text:
        with pytest.raises(Invalid, match="placeholder"):
            imported(text)
        text = text.replace("${NODE_NAME}", "compute001.h100.example.com")
    golden = (reference / "openstack" / "golden").glob("0[12]-*/nodes.yaml")
    nodes = [node for file in golden for node in read_nodes(file.read_bytes())]
    assert effective(adopt_and_download(site, text), nodes) == effective(helm.load(text), nodes)


def test_adopting_a_file_in_git_commits_nothing_and_later_changes_keep_what_nodes_had(site, rig):
    for name, type in {"k1": "amd", "k2": "amd", "k3": "12700"}.items():
        rig.kube.label(name, {"cpu-type": type})
    rig.repository.commit({PATH: SITE_VALUES + OVERRIDES})
    site.sync()
    head, before = rig.repository.head(), {name: rig.options(name) for name in ("k1", "k2", "k3", "k4")}
    request = rig.deploy(*imported(rig.text(), "vcs", path=PATH))
    assert rig.repository.head() == head
    assert "hunter2" not in json.dumps([request.specs, request.plan])

    rig.deploy(gpu("k[1-2]"), profile("big", nodes="k3", options={"DEFAULT.reserved_host_memory_mb": "8192"}))
    after = {name: rig.options(name) for name in before}
    assert len(after["k1"]["pci"].pop("device_spec")) == len(after["k2"]["pci"].pop("device_spec")) == 1
    assert after["k3"]["DEFAULT"].pop("reserved_host_memory_mb") == ["8192"]
    assert after == before
    assert "# one entry a CPU type" in rig.text()


def test_what_was_adopted_and_then_removed_does_not_come_back(site, rig):
    rig.connect(SITE_VALUES + OVERRIDES)
    assert "Compute pods" not in site.notes(rig.deploy(*imported(rig.text(), "vcs")))
    parts = Record.objects.filter(kind__in=["pci-alias", "nova-profile", "nova-host"]).values("kind", "name")
    rig.deploy(*map(removal, parts))
    assert helm.load(rig.text()) == helm.load(SITE_VALUES)


def test_a_stale_copy_replaces_the_file_only_once_the_approver_has_seen_that(site, rig):
    rig.repository.commit({PATH: (newer := SITE_VALUES + OVERRIDES.replace("0-15", "0-7"))})
    site.apply(*imported(SITE_VALUES + OVERRIDES, "vcs", path=PATH))
    site.until(lambda: "sets conf.overrides.nova_compute already" in site.reasons())
    assert (rig.text(), open_steps()) == (newer, {})
    request = site.apply(H100)
    assert "This replaces what" in site.notes(request)
    confirm(site)
    assert "0-15" in rig.text()


@pytest.mark.parametrize(
    ("conf", "words"),
    [
        ({"nova": {"DEFAULT": {"reserved_host_memory_mb": 2097152}}}, "exponent"),
        ({"nova": {"neutron": {"password": "hunter2"}}}, "no secrets"),
        ({"ceph": {"enabled": False}}, "only conf.nova"),
    ],
)
def test_refuses_what_it_cannot_adopt_unchanged(site, cluster_alone, conf, words):
    values = reduce(
        lambda inner, key: {key: inner},
        ["hosts", "nova_compute", "overrides", "conf"],
        [{"name": "n1", "conf": conf}],
    )
    with pytest.raises(Invalid, match=words) as raised:
        site.file(*imported(yamlio.dump(values)))
    assert "hunter2" not in str(raised.value)


def test_a_new_alias_reaches_a_host_that_repeated_the_bases(site, rig):
    pci = {"pci": {"alias": '{"name": "nic", "vendor_id": "8086", "product_id": "1889"}'}}
    hosts = [{"name": "k1", "conf": {"nova": pci}}]
    text = yamlio.dump({"conf": {"nova": pci, "overrides": {"nova_compute": {"hosts": hosts}}}})
    rig.repository.commit({PATH: text})
    site.apply(*imported(text, "vcs", path=PATH))
    site.until(lambda: "deploy" in open_steps())
    assert rig.text() == text
    assert "-f YOUR-VALUES.yaml" in open_steps()["deploy"].wanted["commands"][0]
    rig.deploy(H100)
    assert len(rig.options("k1")["pci"]["alias"]) == 3
