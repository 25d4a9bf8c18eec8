"""Labels, roles and taints that admins set, by hand or from an Ansible inventory."""

import re

import pytest
from django.core.management import call_command

from approvals import importing
from core.errors import Invalid
from platforms.kubernetes import ansible
from platforms.kubernetes.client.api import NODES
from platforms.kubernetes.labels import INFRA
from tests.platforms.kubernetes.lab import pool


def labels(name="set", **fields):
    return {"kind": "node-labels", "name": name, "target": "k8s", **fields}


def load(site, text):
    return site.make_live(*importing.importers["inventory"].run(text.encode()).specs)


def test_hpes_inventories_give_their_stated_result(kube, site, reference, capsys):
    guide = (reference / "sources" / "openshift-workload-placement.txt").read_text()
    _, infra, custom = re.findall(r"\[rhcos_worker\]\n(?:.+\n)+", guide)
    names = [f"ocp-worker{number}" for number in range(5)]
    kube.cluster.add_nodes(names)
    site.sync()

    load(site, infra)
    table = [
        line.split() for line in kube.cluster.kubectl("get", "nodes", "--no-headers", *names).splitlines()
    ]
    assert [row[2] for row in table] == ["worker"] * 2 + ["infra,worker"] * 3
    load(site, custom)
    assert [kube.labels(name).get("mylabel") for name in names] == ["yes"] * 3 + [None] * 2
    assert kube.landing("admin", "default", 3, nodeSelector={"mylabel": "yes", INFRA: ""}) == {"ocp-worker2"}

    call_command("export-inventory")
    exported = capsys.readouterr().out
    url = f"/api/v1/targets/{site.record('target', 'k8s').pk}/inventory/"
    assert site.api("approver").get(url).content.decode() == exported
    assert site.api("blue-lead").get(url).status_code == 403
    ours, theirs = (
        {n: h.labels for n, h in ansible.read(text.encode()).items()} for text in (exported, custom)
    )
    assert ours == theirs


def test_an_import_removes_only_labels_that_we_set(kube, site):
    kube.label("k1", {"theirs": "1", "tier": "gold"})
    request = load(
        site,
        """k[1:2] k8s_labels='{"theirs": "1", "ours": "1", "tier": "iron"}'\nghost k8s_labels='{"a": "b"}'""",
    )
    assert "no Node named ghost" in site.notes(request)
    assert kube.admin.find(f"{NODES}/ghost") is None
    for broken in ("", "[workers]\n", "k1 k8s_labels={", "k1 K8S_LABELS='{}'"):
        with pytest.raises(Invalid):
            load(site, broken)
    load(site, "k1")
    assert [kube.labels("k1").get(key) for key in ("theirs", "ours", "tier")] == ["1", None, "gold"]
    assert kube.labels("k2")["ours"] == "1"


def test_a_list_a_selection_and_a_site_pool(kube, site):
    for name in ("k1", "k2", "k3"):
        kube.label(name, {"topology.kubernetes.io/zone": name, "esxi": "b" if name == "k3" else "a"})
    kube.configure(hypervisor_label="esxi")
    reserved = f"{INFRA}=reserved:NoSchedule"
    request = site.make_live(
        pool("infra", None, nodes="k[1-3]", exclusive=False),
        labels("infra", pool="infra", roles=["infra"], taints=[reserved]),
        labels("fast", selector="esxi=b", labels={"disk": "ssd"}),
        labels("one", nodes="k4", labels={"disk": "hdd"}),
    )
    assert re.findall(r"nodes (\S+) share the (.*?),", site.notes(request)) == [("k[1-2]", "hypervisor a")]
    assert (kube.labels("k3")["disk"], kube.labels("k4")["disk"], kube.taints("k3")) == (
        "ssd",
        "hdd",
        {reserved},
    )
    assert kube.landing("admin", "default", 1, nodeSelector={INFRA: ""}) == {None}

    site.make_live(pool("infra", None, nodes="k[1-2]"))
    assert (INFRA in kube.labels("k3"), kube.taints("k3"), kube.labels("k3")["disk"]) == (False, set(), "ssd")

    assert site.file(labels(nodes="k5", taints=["off:NoExecute"])).plan["confirm"] == "set"
    refused = {
        "already sets": {"labels": {"disk": "ssd"}},
        "managed by": {"roles": ["control-plane"]},
        "in quotes": {"labels": {"fw": 1.10}},
        "must end in": {"taints": ["a=b"]},
        "no Node named": {"nodes": "k99", "roles": ["a"]},
    }
    for problem, fields in refused.items():
        with pytest.raises(Invalid, match=problem):
            site.file(labels(nodes="k4") | fields)
    with pytest.raises(Invalid, match="Only an admin"):
        site.file(labels(nodes="k4", roles=["a"]), by="blue-lead")
