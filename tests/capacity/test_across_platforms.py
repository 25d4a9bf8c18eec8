"""Kubernetes and OpenStack are real. HSM and the two Cray operators are stand-ins."""

import threading
from contextlib import contextmanager

from approvals.models import Request
from capacity.models import Move
from platforms.kubernetes.client.api import NODES
from platforms.kubernetes.syntax import CLOSED, POOL
from platforms.openstack.marks import POOL_KEY
from sync.models import Target
from tests.fixtures.cray import COMPUTE, pool
from tests.platforms.cray.slurm.conftest import cluster as slurm_cluster

XNAMES, WORKERS, HOSTS = COMPUTE[:2], ["m1", "m2"], ["compute1", "compute2"]


class Observer(threading.Thread):
    """Asks the three systems, with clients of its own, who could start work on each machine."""

    def __init__(self, hsm, cluster, cloud):
        super().__init__()
        self.hsm, self.api, self.nova = hsm, cluster.admin, cloud.connect().compute
        self.stop, self.seen, self.error = threading.Event(), [[], []], None

    def on_slurm(self):
        members = self.hsm.groups().get("blue", {"members": {"ids": []}})["members"]["ids"]
        return ["blue" if xname in members else None for xname in XNAMES]

    def on_kubernetes(self):
        for node in (self.api.find(f"{NODES}/{name}") for name in WORKERS):
            taints = (
                {taint["key"]: taint.get("value") for taint in node["spec"].get("taints", ())} if node else {}
            )
            yield None if not node or CLOSED in taints else taints.get(POOL, "any pod").partition(".")[0]

    def on_openstack(self):
        enabled = {one.host for one in self.nova.services(binary="nova-compute") if one.status == "enabled"}
        owners = {
            host: one.metadata.get(POOL_KEY, "") for one in self.nova.aggregates() for host in one.hosts
        }
        return [
            owners.get(host, "any server").partition(".")[0] if host in enabled else None for host in HOSTS
        ]

    def look(self):
        return [
            set(users) - {None}
            for users in zip(self.on_slurm(), self.on_kubernetes(), self.on_openstack(), strict=True)
        ]

    def run(self):
        try:
            last = self.look()
            while not self.stop.wait(0.02):
                # Three systems can't be read at one instant, so only what two rounds agree on counts.
                now = self.look()
                for seen, earlier, later in zip(self.seen, last, now, strict=True):
                    if (users := earlier & later) and users not in seen[-1:]:
                        seen.append(users)
                last = now
        except Exception as error:
            self.error = error

    @contextmanager
    def watching(self):
        self.start()
        try:
            yield self
        finally:
            self.stop.set()
            self.join()
        assert self.error is None


def test_nodes_go_from_slurm_to_kubernetes_to_openstack_and_back(site, kube, csm, cloud, connect_cloud):
    kube.configure(offer="k[1-6],m[1-2]")
    connect_cloud()
    site.make_live(
        {"kind": "tenant", "name": "green", "members": {"green-lead": "owner"}},
        *(
            {"kind": "node", "name": x, "names": {"cloud": host}}
            for x, host in zip(XNAMES, HOSTS, strict=True)
        ),
    )
    pools = [
        pool(group="blue", nodes=COMPUTE[:3], login_count=None),
        {
            "kind": "pool",
            "tenant": "red",
            "name": "web",
            "target": "k8s",
            "nodes": "k1",
            "namespaces": ["app"],
        },
        {"kind": "pool", "tenant": "green", "name": "vms", "target": "cloud", "nodes": "compute3"},
    ]
    csm.finish(site.apply(*pools, slurm_cluster()))

    def move(source, destination, nodes, **more):
        given = {"source": source, "destination": destination, "nodes": ",".join(nodes), **more}
        reply = site.api("admin").post("/api/v1/moves/", given)
        assert reply.status_code == 201, reply.json()
        return site.approve(Request.objects.get(pk=reply.json()["request"]))

    def stages():
        return list(
            Move.objects.filter(stage__in=Move.OPEN).order_by("node__name").values_list("stage", flat=True)
        )

    def seen_by(tenant):
        site.until(lambda: all(seen[-1] == {tenant} for seen in observer.seen))

    with Observer(csm.hsm, kube.cluster, cloud).watching() as observer:
        site.until(lambda: all(observer.seen))
        request = move("blue/hpc", "red/web", XNAMES, names="m[1-2]")
        csm.confirm(csm.step("Drain"))
        assert "join k8s as m[1-2]" in csm.step("Re-provision 2 nodes")["instructions"]
        assert csm.hsm.members("tenantry-parked") == XNAMES
        kube.cluster.add_nodes(WORKERS)  # simulates re-provisioning; no confirmation is needed
        site.sync()
        csm.finish(request)
        seen_by("red")

        pod = kube.submit("red-lead", "red-app", nodeSelector={"kubernetes.io/hostname": "m1"})
        assert kube.bound(pod) == "m1"
        request = move("red/web", "green/vms", WORKERS)
        site.until(lambda: stages() == ["draining", "provisioning"])
        assert kube.landing("red-lead", "red-app") == {"k1"}
        kube.admin.delete(pod, grace_seconds=0)
        csm.finish(request)
        seen_by("green")

        flavor = cloud.add_flavor()
        assert cloud.boot(cloud.add_project("outsider"), flavor).compute_host not in HOSTS
        csm.finish(move("green/vms", "blue/hpc", HOSTS))
        seen_by("blue")

    for seen in observer.seen:
        assert all(len(users) == 1 for users in seen)
        # A Node is open to all pods from when it registers until it is noticed. Nobody else has it then.
        assert [users for users in seen if users != {"any pod"}] == [{"blue"}, {"red"}, {"green"}, {"blue"}]
    assert csm.hsm.members("blue") == COMPUTE[:3]
    assert {site.status(target) for target in Target.objects.all()} == {"live"}
