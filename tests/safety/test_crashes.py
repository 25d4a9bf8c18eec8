"""A real installation whose processes die or stall. TEST_POSTGRES=1 adds PostgreSQL and Valkey to them."""

import itertools
import os
import signal
import threading
from collections import Counter, defaultdict
from contextlib import ExitStack

import pytest

from platforms.kubernetes.client.api import NODES
from platforms.kubernetes.syntax import POOL
from sandbox import cray
from sandbox import hsm as stand_in
from sandbox import proxy as faults
from sandbox.cray.slurm import CLUSTERS
from sandbox.cray.tapms import TENANTS
from sandbox.hsm.client import Client
from sandbox.kubernetes import control_plane
from sandbox.portal import eventually, serving
from sandbox.postgres import postgres
from sandbox.valkey import valkey
from tests.fixtures.cray import COMPUTE, pool
from tests.fixtures.git import target_behind
from tests.fixtures.portal import ON_POSTGRES
from tests.safety.storm import TAPMS, Storm, victims


@pytest.fixture
def storm(tmp_path, hsm):
    """It has a database and a broker of its own, since it kills them. The target `cray` is connected."""
    with ExitStack() as stack:
        env, servers = {}, ()
        if ON_POSTGRES:
            servers = stack.enter_context(postgres(tmp_path)), stack.enter_context(valkey(tmp_path))
            env = {"DATABASE_URL": servers[0].create_database(), "BROKER_URL": servers[1].url}
        proxy = stack.enter_context(faults.Proxy())
        portal = stack.enter_context(serving(tmp_path, env))
        hsm.add_nodes(COMPUTE)

        def groups():
            return {label.removesuffix("-cray"): hsm.members(label) for label in hsm.groups()}

        storm = Storm(portal, proxy, {"cray": groups}, seed=int(os.environ.get("SOAK_SEED", 1)))
        storm.victims = victims(portal, *servers)
        storm.connect({"name": "cray", "type": "hsm", "url": proxy.before(hsm.url)})
        yield storm


def test_each_part_is_killed_once_and_a_silent_target_delays_no_other(storm):
    for name, kill in storm.victims.items():
        if name != "all of serve":  # it takes as long again as the others together
            storm.round(name, kill, nth=0 if name == "web" else 1)
    storm.check()

    with stand_in.running() as url, faults.Proxy() as proxy:
        silent = {"kind": "target", "name": "silent", "type": "hsm", "url": proxy.before(url)}
        proxy.fault = faults.hangs(until=proxy.closed)
        stuck = storm.admin.ask(silent)
        storm.admin.approve(stuck)
        eventually(lambda: proxy.calls)
        storm.admin.apply(pool(count=1))
        assert "in time" not in str(storm.admin.get(f"requests/{stuck['id']}/")["reasons"])


@pytest.fixture
def own_cluster(tmp_path):
    with control_plane(tmp_path / "cluster") as cluster:
        yield cluster


def with_kubernetes(storm, cluster):
    def labels():
        found = defaultdict(list)
        for node in cluster.admin.list(NODES):
            label = node["metadata"]["labels"].get(POOL)
            assert [taint["value"] for taint in node["spec"].get("taints", ())] == [label] * bool(label)
            if label:
                found[label.removesuffix(".k8s")].append(node["metadata"]["name"])
        return found

    cluster.add_nodes(f"k{number}" for number in range(1, 9))
    (storm.portal.credentials / "k8s").write_text(storm.proxy.kubeconfig(cluster.kubeconfig()))
    storm.truths["k8s"] = labels
    storm.connect({"name": "k8s", "type": "kubernetes", "credentials": "k8s"})


def with_openstack(storm, cloud):
    def aggregates():
        found = {each.name.removesuffix(".cloud"): sorted(each.hosts) for each in nova.aggregates()}
        assert {flavor.name.partition(".")[0] for flavor in nova.flavors(is_public=None)} == found.keys()
        return found

    nova, clouds = cloud.admin.compute, storm.proxy.clouds_yaml(cloud.clouds_yaml, *cloud.ports.values())
    cloud.add_user("team-lead")
    (storm.portal.credentials / "clouds.yaml").write_text(clouds)
    storm.truths["cloud"] = aggregates
    storm.connect({"name": "cloud", "type": "openstack", "credentials": "clouds.yaml"})


def with_tapms_and_slurm(storm, cluster, hsm, repository, https):
    def tenants():
        found = {
            each["metadata"]["name"].removeprefix("vcluster-"): sorted(resources["xnames"])
            for each in cluster.admin.list(TENANTS)
            for resources in each["spec"]["tenantresources"]
        }
        assert {label: hsm.members(label) for label in hsm.groups()} == found
        slurms = cluster.admin.list(CLUSTERS)
        assert sorted(each["metadata"]["name"] for each in slurms) == [
            f"{TAPMS}-{name}" for name in sorted(found)
        ]
        assert len({each["spec"]["slurmctld"]["ip"] for each in slurms}) == len(slurms)
        files = {f"group_vars/{name}/slurm.yaml": f"/{TAPMS}-{name}/munge" for name in found}
        assert set(repository.files()) == {"README.md", *files}
        assert all(text in repository.read(file) for file, text in files.items())
        # The proxy can't read what is pushed, and a file that came and went has left no other trace.
        asked = Counter(int(subject.split()[2][:-1]) for subject in repository.subjects()[:-1])
        assert all((storm.fates[pk], commits) == ("approve", 1) for pk, commits in asked.items())
        return found

    hsm.add_nodes(xname.replace("x3000", "x3001") for xname in COMPUTE)
    storm.truths[TAPMS] = tenants
    storm.admin.apply(target_behind(storm.proxy, https, storm.portal.credentials))
    links = {"tapms": "k8s", "csm": "1.5", "vcs": "vcs", "slurm_addresses": "10.253.124.100-10.253.124.199"}
    storm.connect({"name": TAPMS, "type": "hsm", "url": storm.proxy.before(hsm.url), **links})


@pytest.mark.soak
def test_a_hundred_kills_during_two_hundred_requests(storm, own_cluster, cloud, repository, https):
    """SOAK_KILLS makes it shorter or longer."""
    kills = int(os.environ.get("SOAK_KILLS", 100))
    cray.install(own_cluster)
    with stand_in.running() as url, cray.operators(own_cluster, url):
        with_kubernetes(storm, own_cluster)
        with_openstack(storm, cloud)
        with_tapms_and_slurm(storm, own_cluster, Client(url), repository, https)
        names = itertools.cycle(["worker", *storm.victims])
        for number, name in zip(range(1, kills + 1), names, strict=False):
            storm.round(name, storm.victims[name])
            if number % 20 == 0 or number == kills:
                storm.check()
                print(*storm.report(), sep="\n", flush=True)
    assert max(map(max, storm.recoveries.values())) < 30


@pytest.mark.soak
def test_a_worker_that_is_stopped_past_its_lock_leaves_no_orphan(storm, hsm):
    worker, stopped, resumed = storm.portal.pid("worker"), threading.Event(), threading.Event()

    def stop_the_worker(call, forward):
        """Its write is on the way, and arrives only after another worker has removed the pool."""
        storm.proxy.fault = faults.healthy
        os.kill(worker, signal.SIGSTOP)
        stopped.set()
        resumed.wait()
        return forward()

    storm.proxy.fault = faults.only(lambda call: b"blue-hpc" in call.body, stop_the_worker)
    storm.admin.approve(storm.admin.ask(pool(count=2)))
    try:
        assert stopped.wait(60)
        storm.admin.approve(storm.admin.ask(pool(remove=True)))
        storm.portal.run("sync")
        assert not storm.admin.rows("pools/")
        resumed.set()
        eventually(hsm.groups)
    finally:
        os.kill(worker, signal.SIGCONT)
    eventually(lambda: not hsm.groups(), 60)
