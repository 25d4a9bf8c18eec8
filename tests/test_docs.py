"""The examples in the README and the manual, on the sandbox's back ends."""

import re

import pytest

from approvals.filing import specs_in
from core import hostlist
from core.kinds import kinds
from core.models import Record
from sandbox import cray
from sandbox.kubernetes import control_plane, node
from sandbox.openstack.config import GPU_HOSTS, HOSTS
from tests.manual import PAGES, ROOT, examples
from tests.platforms.kubernetes.test_placement import loose_crd
from tests.platforms.openstack.test_server_groups import MANIFEST

SAMPLE_GROUP_ID = "5fff614c-4a3f-4a46-a91b-345a91818f08"
COMPONENTS = """\
{apiVersion: operator.openshift.io/v1, kind: IngressController,
 metadata: {name: default, namespace: openshift-ingress-operator}, spec: {}}
---
{apiVersion: imageregistry.operator.openshift.io/v1, kind: Config, metadata: {name: cluster},
 spec: {replicas: 1, managementState: Managed}}
---
{apiVersion: loki.grafana.com/v1, kind: LokiStack, metadata: {name: logs, namespace: openshift-logging}}
"""


@pytest.fixture(scope="module")
def own_cluster(tmp_path_factory, reference):
    """With what the examples expect of OpenShift and of a Cray system."""
    with control_plane(tmp_path_factory.mktemp("docs")) as cluster:
        for number in range(1, 41):
            gpus = 4 * (20 < number <= 36)
            labels = {"rack": f"r{number // 10 + 5}"} | (
                {"nvidia.com/gpu.product": "NVIDIA-H100"} if gpus else {}
            )
            cluster.add_nodes([node(f"worker{number}", gpus=gpus, memory_gib=512, labels=labels)])
        runs_nova = {"openstack-compute-node": "enabled"}
        cluster.add_nodes(node(name, labels=runs_nova) for name in hostlist.expand("gpu[1-8],compute[1-40]"))
        cray.install(cluster)
        for name in ("ingress-operator", "monitoring", "logging", "machine-api"):
            cluster.kubectl("create", "namespace", f"openshift-{name}")
        for name in ("ingresscontroller", "imageregistry-config", "machineset"):
            cluster.install_crd(reference / "kubernetes" / "crds" / f"openshift-{name}.yaml")
        cluster.install_crd(loose_crd("loki.grafana.com", "LokiStack", "lokistacks", "Namespaced"))
        cluster.kubectl("create", "--filename=-", stdin=f"{COMPONENTS}---\n{MANIFEST}")
        yield cluster


class Systems:
    """Stands behind the examples' targets, whose own addresses and credentials are made up."""

    def __init__(self, site, fixture):
        self.site, self.fixture = site, fixture
        self.substitutes = {}

    def k8s(self):
        kubeconfig = self.site.credential("k8s", self.fixture("own_cluster").kubeconfig().read_text())
        return {"type": "kubernetes", "credentials": kubeconfig}

    def cray(self):
        hsm = self.fixture("hsm")
        hsm.add_nodes(hostlist.expand("x3000c0s[19-31]b[0-3]n0"))
        hsm.add_nodes(["x3000c0s32b0n0"], role="Application")
        return {"type": "hsm", "url": hsm.url, "credentials": None, "ca_bundle": None}

    def cloud(self):
        cloud = self.fixture("cloud")
        nova, ocean = cloud.admin.compute, cloud.add_project("Ocean_Models")
        aggregate = nova.create_aggregate(name="Ocean hosts")
        nova.set_aggregate_metadata(aggregate, filter_tenant_id=ocean.current_project_id)
        for host in ("compute5", "compute6"):
            nova.add_host_to_aggregate(aggregate, host)
        self.substitutes[SAMPLE_GROUP_ID] = ocean.compute.create_server_group(
            name="web", policy="affinity"
        ).id
        return {
            "type": "openstack",
            "credentials": cloud.write_clouds_yaml(self.site.credentials / "cloud").name,
        }

    def vcs(self):
        local = dict.fromkeys(["username", "credentials", "ca_bundle", "known_hosts"])
        return self.fixture("repository").target() | local

    def connect(self, page):
        """Every target that the page describes or names, with the page's own options."""
        text = "".join(examples(page))
        described = {spec["name"]: spec for spec in specs_in(text.encode()) if spec["kind"] == "target"}
        usual = {"kubernetes": "k8s", "git": "vcs", "hsm": "cray", "openstack": "cloud"}
        for type, name in usual.items():
            specs = [spec for spec in described.values() if spec.get("type") == type]
            if not specs and re.search(rf"[ {{]{name}\b", text):
                specs = [{"kind": "target", "name": name} | ({} if type == "git" else {"offer": "all"})]
            for spec in specs:
                self.site.make_live(spec | getattr(self, name)() | {"name": spec["name"]})
        connected = set(Record.objects.filter(kind="target").values_list("name", flat=True))
        if {"k8s", "cloud"} <= connected:
            self.site.apply(
                *({"kind": "node", "name": f"{host}@k8s", "names": {"cloud": host}} for host in HOSTS)
            )
        if "cloud" in connected:  # Nova does not tell of them
            self.site.apply(*({"kind": "node", "name": host, "gpus": 2} for host in GPU_HOSTS))

    def prepared(self, example):
        for sample, real in self.substitutes.items():
            example = example.replace(sample, real)
        # A spec with a type connects a target, which has been done. Others only change its options.
        return [spec for spec in specs_in(example.encode()) if spec["kind"] != "target" or "type" not in spec]


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_specs_are_accepted_and_approved_in_order(page, site, request):
    """They are not synced, so all pages can share the back ends."""
    systems = Systems(site, request.getfixturevalue)
    systems.connect(page)
    for specs in filter(None, map(systems.prepared, examples(page))):
        if specs[0]["kind"] == "eviction":  # only a lease that has run out allows one, so check its fields
            kinds["eviction"].spec().run_validation({k: v for k, v in specs[0].items() if k != "kind"})
            continue
        founded = {spec["name"] for spec in specs if spec["kind"] == "tenant"}
        for name in {spec.get("tenant") for spec in specs} - founded - {None}:
            if not Record.objects.filter(kind="tenant", name=name).exists():
                site.apply({"kind": "tenant", "name": name})
        filed = site.file(*specs)
        for approver in ("approver", "second-approver"):
            if filed.state == "pending":
                site.approve(filed, by=approver)
        assert filed.state == "approved"


def test_links_between_pages_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_every_setting_is_documented():
    names = set(re.findall(r'"(TENANTRY_\w+|\w+_URL)"', (ROOT / "portal" / "settings.py").read_text()))
    assert names
    assert names <= set(re.findall(r"`(\w+)`", (ROOT / "docs" / "settings.md").read_text()))
