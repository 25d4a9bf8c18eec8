"""Slurm clusters on the real API server and a real Git repository. The operators are stand-ins."""

import subprocess

import pytest
from django.db import IntegrityError

from approvals.models import Request
from core import yamlio
from core.errors import Invalid, explain
from core.models import Event, Record
from nodes.models import Claim
from platforms.cray.slurm.models import Allotment, Cluster
from platforms.kubernetes.client.terms import api_path
from sandbox.cray.tapms import ensure_namespace
from sync import actions
from sync.models import Resource
from tests.fixtures.cray import COMPUTE, EXCLUSIVE, LOGIN, pool
from tests.fixtures.site import BLUE, adoptable
from tests.platforms.cray.slurm.conftest import cluster

VARIABLES = "group_vars/blue/slurm.yaml"


def addresses(document):
    return [
        document["spec"][daemon][key] for daemon in ("slurmctld", "slurmdbd") for key in ("ip", "backupIP")
    ]


def add_stranger(csm, first):
    """A SlurmCluster that someone made by hand, on four addresses from `first`."""
    ensure_namespace(csm.api, "strangers")
    ips = (f"10.253.124.{first + offset}" for offset in range(4))
    spec = {
        daemon: {"image": "slurm", "ip": next(ips), "backupIP": next(ips)}
        for daemon in ("slurmctld", "slurmdbd")
    }
    spec |= {"tapmsTenantName": "theirs", "config": {"vniRange": "2000-2099"}}
    document = {"apiVersion": "wlm.hpe.com/v1alpha1", "kind": "SlurmCluster", "metadata": {"name": "theirs"}}
    csm.api.create(api_path(document["apiVersion"], "slurmclusters", "strangers"), document | {"spec": spec})


def assert_valid_shell(steps):
    script = "\n".join(line for step in steps for line in step["commands"])
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)


def test_one_request_gives_what_the_procedure_does_and_removal_leaves_nothing(
    site, bare_csm, procedure, client
):
    csm, repository = bare_csm, bare_csm.repository
    csm.prefix = "vcluster"
    csm.connect(bos_template="compute-23.7")
    repository.commit({VARIABLES: "# Ours.\nmotd: hello\n"})
    nodes = "x3000c0s19b[1,3]n0,x3000c0s32b0n0"
    request = site.apply(BLUE, pool(nodes=nodes, group="blue"), cluster(), by="blue-lead")
    keycloak, boot = csm.finish(request)

    assert csm.tenant()["spec"].items() >= procedure.tenant_spec.items()
    group = csm.hsm.groups()["blue"]
    assert (group["exclusiveGroup"], group["tags"]) == (EXCLUSIVE, ["vcluster-blue"])
    assert csm.hsm.members("blue") == [COMPUTE[1], COMPUTE[3], LOGIN[0]]
    made = csm.clusters()["mycluster"]
    assert (made["metadata"]["namespace"], made["spec"]) == ("vcluster-blue-slurm", procedure.cluster_spec)
    assert yamlio.load(repository.read(VARIABLES)) == {
        "motd": "hello",
        "munge_vault_path": "slurm/vcluster-blue-slurm/mycluster/munge",
        "slurm_conf_url": "https://rgw-vip.local/wlm/vcluster-blue-slurm/mycluster/",
    }
    assert f"request {request.pk}:" in repository.subjects()[0]
    client.force_login(site.user("blue-viewer"))
    assert (
        repository.head()
        in client.get(site.record("slurm-cluster", "blue/mycluster").get_absolute_url()).text
    )

    assert "vcluster-blue-tenant-admin" in keycloak["title"]
    for filled_in in (repository.head(), "describe compute-23.7", f"--limit {COMPUTE[1]},{COMPUTE[3]}"):
        assert filled_in in "\n".join(boot["commands"])
    written = Event.objects.filter(action="resource.written", detail__has_key="fields").order_by("pk")
    before = written.count()
    site.sync()
    assert written.count() == before

    request = site.apply({"kind": "tenant", "name": "blue", "remove": True})
    drain = csm.step("Drain Slurm mycluster")
    site.sync()
    assert written.count() == before
    csm.finish(request)
    assert [event.detail["type"] for event in written[before:]] == [
        "slurm-cluster",
        "yaml-file",
        "tapms-tenant",
    ]
    assert (csm.clusters(), csm.tenant(), csm.hsm.groups(), csm.namespaces()) == ({}, None, {}, [])
    assert repository.read(VARIABLES) == "# Ours.\nmotd: hello\n"
    assert set(Record.objects.values_list("kind", flat=True)) == {"target"}
    assert not Allotment.objects.exists()
    assert not Resource.objects.exclude(type="connection").exists()
    assert not Claim.objects.exclude(state="ended").exists()
    assert_valid_shell([keycloak, boot, drain])


def test_a_node_moves_only_once_it_is_drained_and_slurm_is_then_reconfigured(site, csm):
    csm.hsm("PATCH", f"/State/Components/{COMPUTE[1]}/NID", {"NID": 42})
    site.sync()
    csm.finish(site.apply(pool(nodes=COMPUTE[:2]), cluster(), pool("red", nodes=COMPUTE[2])))
    before = csm.clusters()["mycluster"]["spec"]

    request = site.apply(pool(nodes=COMPUTE[0]), pool("red", nodes=COMPUTE[1:3]))
    drain = csm.step("Drain 1 node")
    site.sync()
    assert "NodeName=nid000042 State=DRAIN" in drain["commands"][0]
    assert (csm.hsm.members("blue"), csm.hsm.members("red")) == (COMPUTE[:2], [COMPUTE[2]])

    csm.confirm(drain)
    (reconfigure,) = csm.finish(request)
    assert "job/mycluster-slurm-config" in reconfigure["commands"][0]
    assert (csm.hsm.members("blue"), csm.hsm.members("red")) == ([COMPUTE[0]], COMPUTE[1:3])
    assert [step["title"] for step in csm.finish(site.apply(pool(count=2)))] == [reconfigure["title"]]
    assert csm.clusters()["mycluster"]["spec"] == before
    assert_valid_shell([drain, reconfigure])

    # The nodes outlast the cluster, and then leave without a drain.
    csm.finish(site.apply(cluster(remove=True)))
    assert (csm.clusters(), csm.repository.files()) == ({}, ["README.md"])
    assert csm.finish(site.apply(pool(count=1))) == []


def test_a_cluster_that_we_let_go_keeps_its_addresses_and_is_still_drained(site, csm):
    csm.finish(site.apply(pool(count=2), cluster(), pool("red", count=1)))
    actions.stop_managing(site.record("slurm-cluster", "blue/mycluster"), actor=site.user("admin"))
    assert "addresses 10.253.124.104," in site.notes(site.file(cluster("red")))
    site.until(lambda: not Cluster.objects.exists())
    assert "addresses 10.253.124.104," in site.notes(site.file(cluster("red")))
    assert "What runs in the pool blue/hpc" in adoptable(site.record("target", "cray"))

    (drain,) = csm.finish(site.apply(pool(count=1)))
    assert drain["title"] == f"Drain 1 node of Slurm mycluster: {COMPUTE[1]}"
    assert (list(csm.clusters()), VARIABLES in csm.repository.files()) == (["mycluster"], True)


def test_csm_1_6_and_a_system_without_vcs(site, csm):
    site.make_live(csm.target(csm="1.6", vcs=None, slurm_vnis="32768-65535"))
    steps = csm.finish(site.apply(pool(count=1), cluster()))
    spec = csm.clusters()["mycluster"]["spec"]
    assert (spec["tapmsTenantVersion"], spec["config"]["vniRange"]) == ("v1alpha3", "32768-33791")
    assert_valid_shell(steps)

    by_hand = next(step for step in steps if step["title"].startswith("Commit"))
    subprocess.run(["bash", "-c", by_hand["commands"][0]], cwd=csm.repository.clone, check=True)
    variables = {
        "munge_vault_path": f"secret/slurm/{csm.prefix}-blue-slurm/mycluster/munge",
        "slurmd_options": "--conf-server 10.253.124.100,10.253.124.101",
    }
    assert yamlio.load((csm.repository.clone / VARIABLES).read_text()) == variables
    csm.finish(site.apply(csm.target(csm="1.6")))
    assert yamlio.load(csm.repository.read(VARIABLES)) == variables


def test_status_comes_from_the_deployments(site, csm):
    csm.operators.slurm.crashing = {"slurmdbd"}
    request = site.apply(pool(count=1), cluster(set_up_by_hand=True))
    site.until(lambda: "Slurm is not up: slurmdbd is not ready." in site.reasons())
    csm.operators.slurm.crashing = set()
    site.until(request)


def test_25_clusters_approved_at_once_share_no_address_and_no_vni(site, csm):
    csm.operators.slurm.paused = True
    csm.hsm.add_nodes(f"x1000c0s{slot}b0n0" for slot in range(25))
    add_stranger(csm, first=106)
    ranges = {"slurm_addresses": "10.253.124.100-10.253.124.210", "slurm_excluded": "10.253.124.100/30"}
    ranges |= {"slurm_vnis": "1025-9999", "slurm_excluded_vnis": "1025-1999", "slurm_vnis_each": 100}
    site.make_live(csm.target(csm="1.6", **ranges))

    def ask(name):
        return site.file({"kind": "tenant", "name": name}, pool(name, count=1), cluster(name, name=name))

    for request in [ask(f"team{number}") for number in range(25)]:
        site.approve(request)
    site.until(lambda: len(csm.clusters()) == 26)
    given = [address for document in csm.clusters().values() for address in addresses(document)]
    assert sorted(given) == [f"10.253.124.{number}" for number in range(104, 208)]
    blocks = sorted(document["spec"]["config"]["vniRange"] for document in csm.clusters().values())
    assert blocks == [f"{first}-{first + 99}" for first in range(2000, 4600, 100)]

    with pytest.raises(Invalid, match="needs 4 addresses, and cray has 3 free"):
        ask("late")
    taken = Allotment.objects.first()
    with pytest.raises(IntegrityError):
        Allotment.objects.create(
            target=taken.target, sort=taken.sort, number=taken.number, cluster=Cluster.objects.last()
        )


def test_addresses_are_free_only_once_the_cluster_is_gone(site, csm):
    csm.operators.slurm.paused = True
    site.make_live(csm.target(slurm_addresses="10.253.124.100/30"))
    site.apply(pool(count=1), cluster(), pool("red", count=1))
    site.until(lambda: csm.clusters())
    request = site.apply(cluster(remove=True))
    with pytest.raises(Invalid, match="has 0 free"):
        site.file(cluster("red"))
    csm.finish(request)
    assert "10.253.124.100" in site.notes(site.file(cluster("red")))


def test_an_address_taken_by_hand_since_the_survey_is_not_used_twice(site, csm):
    request = site.apply(pool(count=1), cluster())
    add_stranger(csm, first=103)
    site.until(request, "failed")
    assert "Another SlurmCluster now uses 10.253.124.103" in site.reasons()
    assert list(csm.clusters()) == ["theirs"]


def test_a_cluster_keeps_its_revision_until_it_asks_for_the_next(site, csm, client):
    def image():
        return csm.clusters()["mycluster"]["spec"]["slurmctld"]["image"] if csm.clusters() else None

    def profile(tag):
        settings = {"slurmctld": {"image": f"site/slurmctld:{tag}"}}
        return {
            "kind": "slurm-profile",
            "name": "default",
            "settings": settings,
            "overridable": ["pxc.backup"],
        }

    csm.operators.slurm.paused = True
    site.apply(profile(1), pool(count=1), cluster(settings={"pxc.backup.keep": "7"}))
    site.until(image)
    assert (image(), csm.clusters()["mycluster"]["spec"]["pxc"]["backup"]["keep"]) == ("site/slurmctld:1", 7)

    assert site.apply(profile(2)).plan["effects"] == []
    site.apply(cluster(settings={"pxc.backup.keep": 8}, replace=True, profile="default"), by="blue-lead")
    site.sync()
    assert image() == "site/slurmctld:1"

    client.force_login(site.user("blue-lead"))
    url = site.record("slurm-cluster", "blue/mycluster").get_absolute_url()
    assert f"{url}upgrade/" in client.get(url).text
    client.post(f"{url}upgrade/", {"back": url})
    upgrade = Request.objects.get(state="pending")
    assert "restarts the pods that these concern: slurmctld.image." in site.notes(upgrade)
    site.approve(upgrade)
    site.until(lambda: image() == "site/slurmctld:2")


def test_bad_requests_are_refused_at_their_field(site, csm):
    site.apply(
        pool(count=1),
        cluster(),
        pool("red", count=1),
        pool("red", name="bare", tapms_name="bare", count=1, namespaces=["user"]),
    )
    site.apply(pool("red", name="wide", tapms_name="all", count=1))
    for field, spec in [
        ("name", cluster("red", name="a" * 15)),
        ("pool", cluster(name="second")),
        ("pool", cluster("red", pool="bare")),
        ("pool", cluster("red", pool="wide")),
        ("profile", cluster("red", profile="none")),
        ("settings.slurmctld.image", cluster("red", settings={"slurmctld.image": "mine"})),
        ("settings.pxc.backup.schedule", cluster("red", settings={"pxc": {"backup": {"schedule": "daily"}}})),
        ("settings.pxc.data.storage", cluster(settings={"pxc.data.storage": "1Gi"})),
        ("addresses", cluster("red", addresses=[f"10.253.124.{number}" for number in range(103, 107)])),
        ("namespaces", pool(namespaces=["user"])),
        ("name", pool(remove=True)),
        ("slurm_addresses", csm.target(slurm_addresses="10.0.0.9-10.0.0.1")),
        ("overridable", {"kind": "slurm-profile", "name": "big", "overridable": ["pxc.dat"]}),
    ]:
        with pytest.raises(Invalid) as refusal:
            site.file(spec)
        assert explain(refusal.value).startswith(f"changes.0.{field}:")
    with pytest.raises(Invalid, match="Only an admin"):
        site.file(cluster("red", adopt=True), by="red-lead")


def test_the_short_form_asks_for_a_tenant_its_nodes_and_its_slurm(site, csm, client):
    def send(**answers):
        return client.post(
            "/slurm/new/", {"back": "/", "name": "deep-sea", "compute": 2, "login": 1, **answers}
        )

    client.force_login(site.user("newcomer"))
    assert "compute" in send(compute=99).context["form"].errors
    assert "name" in send(name="Deep Sea").context["form"].errors
    assert "name" in send(name="blue").context["form"].errors
    assert not Request.objects.filter(state="pending").exists()

    assert send().status_code == 302
    csm.finish(site.approve(Request.objects.get(state="pending")))
    assert csm.xnames("deepsea") == {"compute": COMPUTE[:2], "application": LOGIN[:1]}
    assert list(csm.clusters()) == ["deepsea"]
    assert "has the pool hpc already" in send().text
