"""Each real target behind the fault proxy, with one interface, and the truth as a direct client sees it."""

from functools import partial

import yaml

from platforms.kubernetes.syntax import POOL
from sync import clients
from tests.fixtures.cray import COMPUTE
from tests.fixtures.git import keys, target_behind


class Bench:
    target: str
    nodes: list[str]
    driver: str  # the class whose timeout a test shortens
    extras = {}

    def pool(self, size=None, **fields):
        nodes = {"nodes": self.nodes[:size], **self.extras} if size else {}
        return {"kind": "pool", "tenant": "blue", "name": "sick", "target": self.target, **nodes, **fields}

    def shorten_timeout(self, patch):
        module, _, name = self.driver.rpartition(".")
        patch.setattr(self.driver, partial(getattr(__import__(module, fromlist=[name]), name), timeout=0.3))
        patch.setattr(clients, "_clients", {})


class Kubernetes(Bench):
    target, nodes, driver = "k8s", ["k1", "k2", "k3"], "platforms.kubernetes.client.api.Kubernetes"
    extras = {"namespaces": ["sick"]}

    def __init__(self, request, site, proxy):
        self.kube = request.getfixturevalue("kube")
        site.credential("k8s.kubeconfig", proxy.kubeconfig(self.kube.cluster.kubeconfig()))

    def error(self, status, message):
        return {"kind": "Status", "code": status, "message": message}

    def held(self):
        return [name for name in self.nodes if POOL in self.kube.labels(name) and self.kube.taints(name)]

    def leftovers(self):
        bindings = self.kube.admin.list(
            "/apis/rbac.authorization.k8s.io/v1/namespaces/blue-sick/rolebindings"
        )
        return bindings + [
            name for name in self.nodes if POOL in self.kube.labels(name) or self.kube.taints(name)
        ]


class Hsm(Bench):
    target, nodes, driver = "cray", COMPUTE[:3], "platforms.cray.platform.Hsm"

    def __init__(self, request, site, proxy):
        self.hsm = request.getfixturevalue("cray")
        site.make_live({"kind": "target", "name": "cray", "url": proxy.before(self.hsm.url)})

    def error(self, status, message):
        return {"type": "about:blank", "status": status, "detail": message}

    def held(self):
        return self.hsm.members("blue-sick") if self.hsm.groups() else []

    def leftovers(self):
        return list(self.hsm.groups())


class OpenStack(Bench):
    target, nodes, driver = (
        "cloud",
        ["compute1", "compute2", "compute3"],
        "platforms.openstack.client.OpenStack",
    )

    def __init__(self, request, site, proxy):
        cloud = request.getfixturevalue("cloud")
        request.getfixturevalue("connect_cloud")()
        site.add_tenants()
        site.credential("clouds.yaml", proxy.clouds_yaml(cloud.clouds_yaml, *cloud.ports.values()))
        self.nova = cloud.admin.compute

    def error(self, status, message):
        return {"error": {"code": status, "message": message}}

    def held(self):
        return sorted(host for aggregate in self.nova.aggregates() for host in aggregate.hosts)

    def leftovers(self):
        found = (
            *self.nova.aggregates(),
            *self.nova.flavors(is_public=None),
            *self.nova.server_groups(all_projects=True),
        )
        return [each.name for each in found]


class Git(Bench):
    """Its "pool" is one key a node, in one file."""

    target, nodes, driver = "vcs", ["a", "b", "c"], "platforms.git.client.transport.Access"

    def __init__(self, request, site, proxy):
        request.getfixturevalue("keys_kind")
        self.repository = request.getfixturevalue("repository")
        site.make_live(target_behind(proxy, request.getfixturevalue("https"), site.credentials))

    def pool(self, size=0, **fields):
        return keys("sick", **dict.fromkeys(self.nodes[:size], 1)) | fields

    def error(self, status, message):
        return {"message": message}

    def held(self):
        return list(yaml.safe_load(self.repository.read("vars/sick.yaml"))) if self.leftovers() else []

    def leftovers(self):
        return [name for name in self.repository.files() if name != "README.md"]


WITH_NODES = (Kubernetes, Hsm, OpenStack)
