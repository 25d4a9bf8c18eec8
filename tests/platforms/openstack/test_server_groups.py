import io
import zipfile

import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile

from core.errors import Invalid
from platforms.kubernetes.client.terms import api_path
from platforms.kubernetes.resources import MACHINE_API
from platforms.openstack import placement
from platforms.openstack.client.keystone import Keystone
from platforms.openstack.client.nova import Nova
from platforms.openstack.installer import provider_spec
from platforms.openstack.machinesets import API, SET_LABEL
from sync.drivers.errors import Cause, TargetError
from tests.pages.visitor import Visitor
from tests.platforms.openstack.helpers import group, pool, project_id, quota, roles, writes
from tests.platforms.openstack.test_installer import MANIFEST


def groups(nova):
    return {each.name: each for each in nova.server_groups(all_projects=True)}


def row(site, user="blue-lead"):
    (found,) = site.api(user).get("/api/v1/server-groups/").json()["results"]
    return found


def boot(cloud, nova, count):
    blue, flavor, hint = (
        cloud.connect("blue-lead", "blue"),
        cloud.add_flavor(),
        {"group": groups(nova)["workers"].id},
    )
    return [cloud.boot(blue, flavor, f"worker-{number}", scheduler_hints=hint) for number in range(count)]


def test_three_servers_land_on_three_hosts_and_the_page_shows_it(site, cloud, nova, connected):
    site.make_live(group(policy="anti-affinity", size=3), by="blue-lead")
    hosts = [server.compute_host for server in boot(cloud, nova, 3)]
    assert len(set(hosts) - {None}) == 3
    before = writes()
    site.sync()
    assert writes() == before

    record = site.record("server-group", "blue/workers")
    assert [server["host"] for server in row(site, "approver")["servers"]] == hosts
    assert f"worker-2 active {hosts[2]}" in Visitor(site.user("approver")).open(record).text
    page = Visitor(site.user("blue-lead")).open(record)
    assert "policy holds" in page.text
    assert "worker-2 active Shared host 3" in page.text
    assert not [host for host in hosts if host in page.html + str(row(site))]
    assert Visitor(site.user("red-lead")).open(record).status == 404
    ids = [server["id"] for server in row(site)["servers"]]
    assert placement.hypervisors([*ids, "another"]) == dict(zip(ids, hosts, strict=True))

    request = site.make_live(group(remove=True))
    assert "keep running" in site.notes(request)
    assert (groups(nova), roles(cloud), len(list(nova.servers(all_projects=True)))) == ({}, set(), 3)


def test_a_broken_policy_is_flagged(site, cloud, nova, connected):
    site.make_live(pool(nodes="compute3"), group(policy="soft-anti-affinity", size=2))
    boot(cloud, nova, 2)
    site.sync()
    assert row(site)["policy_holds"] is False
    page = Visitor(site.user("blue-lead")).open(site.record("server-group", "blue/workers"))
    assert "worker-1 active compute3 against the policy" in page.text


def test_every_policy_is_made_in_the_tenant_s_project_with_room_for_its_members(site, cloud, nova, connected):
    policies = ["affinity", "soft-affinity", "soft-anti-affinity"]
    site.make_live(group(size=12, max_server_per_host=2), *(group(p, policy=p, size=11) for p in policies))
    made = groups(nova)
    assert {name: each.policy for name, each in made.items()} == {"workers": "anti-affinity"} | {
        p: p for p in policies
    }
    assert {each.project_id for each in made.values()} == {project_id(cloud)}
    assert made["workers"].rules == {"max_server_per_host": 2}
    assert (quota(cloud).server_group_members, quota(cloud).server_groups) == (12, 10)
    with pytest.raises(Invalid, match="Nova can't change"):
        site.file(group(max_server_per_host=3))


def test_a_hard_policy_needs_enough_hosts(site, connected):
    site.apply(pool(tenant="red", count=2))
    for specs, words in [
        ([group(size=5)], r"needs 5 hosts, and the project has 4 \(the shared ones\)"),
        ([group(size=3), pool(count=2)], r"has 2 \(its pools\)"),
        ([group(size=2, policy="affinity", max_server_per_host=2)], "Only the anti-affinity"),
    ]:
        with pytest.raises(Invalid, match=words):
            site.file(*specs, by="blue-lead")
    site.apply(group(size=3), pool(count=3))
    assert "needs 3 hosts, and the project has 2" in site.notes(site.file(pool(count=2)))


class Death(BaseException):
    """Ends the pass with nothing saved, as if the worker had crashed."""


@pytest.mark.parametrize("fault", ["dies", "times out"])
def test_a_group_is_made_once(site, nova, connected, monkeypatch, fault):
    create, delayed = Nova.create_server_group, []

    def interrupted(*arguments):
        if delayed:  # the first call arrives late, along with the retry
            create(*delayed[0])
            return create(*arguments)
        if fault == "times out":
            delayed.append(arguments)
            raise TargetError(Cause.TIMEOUT, "Nova did not answer in time.")
        create(*arguments)
        raise Death

    monkeypatch.setattr(Nova, "create_server_group", interrupted)
    request = site.apply(group(size=2))
    if fault == "dies":
        with pytest.raises(Death):
            site.until(request)
    site.until(request)
    assert [each.id for each in nova.server_groups(all_projects=True)] == [row(site)["group_id"]]


def test_a_member_s_own_group_of_that_name_is_left_alone(site, cloud, nova, connected):
    site.make_live(group("first", size=1))
    theirs = cloud.connect("blue-lead", "blue").compute.create_server_group(name="workers", policy="affinity")
    site.until(site.apply(group(size=2)), "failed")
    site.sync()
    with pytest.raises(Invalid, match="The group has affinity"):
        site.file(group(adopt=True))
    site.make_live(group(remove=True))
    assert groups(nova)["workers"].id == theirs.id


def test_the_installer_s_manifests_come_back_patched(site, nova, connected):
    site.make_live(group(size=3))
    record, line = site.record("server-group", "blue/workers"), f"serverGroupID: {groups(nova)['workers'].id}"
    page = Visitor(site.user("blue-lead")).open(record)
    assert "serverGroupPolicy: anti-affinity" in page.text
    form = page.follow("Patch the installer's manifests")

    def upload(*texts):
        files = [SimpleUploadedFile(f"set-{number}.yaml", text.encode()) for number, text in enumerate(texts)]
        token = form.value("csrfmiddlewaretoken")
        return form.visitor.client.post(form.url, {"manifests": files, "csrfmiddlewaretoken": token}).content

    assert line in upload(MANIFEST).decode()
    assert line in zipfile.ZipFile(io.BytesIO(upload(MANIFEST, MANIFEST))).read("set-1.yaml").decode()
    assert b"set-1.yaml: It has no MachineSet" in upload(MANIFEST, "kind: Secret")
    assert b"This field is required" in upload()
    assert Visitor(site.user("red-lead")).open(form.url).status == 404
    url = f"/api/v1/server-groups/{record.pk}/"
    patch = {"path": f"{url}patch-manifest/", "data": {"manifest": MANIFEST}, "format": "json"}
    assert line in site.api("blue-lead").post(**patch).json()["manifest"]
    assert site.api("red-lead").post(**patch).status_code == 404
    assert "serverGroupPolicy" in site.api("blue-lead").get(f"{url}install-config/").json()["lines"]


MACHINE_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "machines.machine.openshift.io"},
    "spec": {
        "group": "machine.openshift.io",
        "scope": "Namespaced",
        "names": {"kind": "Machine", "plural": "machines"},
        "versions": [
            {
                "name": "v1beta1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                },
            }
        ],
    },
}


@pytest.fixture
def machine_set(site, cluster, reference):
    """The path of a MachineSet with one machine, on the target `k8s`. No controller makes more."""
    cluster.install_crd(reference / "kubernetes/crds/openshift-machineset.yaml")
    cluster.install_crd(MACHINE_CRD)
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": MACHINE_API}}
    cluster.admin.apply(api_path("v1", "namespaces", name=MACHINE_API), namespace)
    document = yaml.safe_load(MANIFEST)
    metadata = {"name": "ostest-worker-0-old", "labels": {SET_LABEL: "ostest-worker-0"}}
    machine = {
        "apiVersion": API,
        "kind": "Machine",
        "metadata": metadata,
        "spec": document["spec"]["template"]["spec"],
    }
    paths = []
    for plural, body in (("machinesets", document), ("machines", machine)):
        cluster.admin.create(api_path(API, plural, MACHINE_API), body)
        paths.append(api_path(API, plural, MACHINE_API, body["metadata"]["name"]))
    credentials = site.credential("k8s.kubeconfig", cluster.kubeconfig("portal").read_text())
    site.make_live({"kind": "target", "name": "k8s", "type": "kubernetes", "credentials": credentials})
    yield paths[0]
    for path in paths:
        cluster.admin.delete(path)


def test_a_machine_set_gets_the_group_and_later_its_own_name_back(
    site, nova, connected, cluster, machine_set
):
    def provider():
        return provider_spec(cluster.admin.get(machine_set))

    original, binding = provider(), {"target": "k8s", "name": "ostest-worker-0"}
    form = Visitor(site.user("blue-lead")).open("/new/server-group/")
    assert "/requests/" in form.press("Send request", {"spec.name": "unbound", "spec.size": "2"}).url
    with pytest.raises(Invalid, match="Only an admin may bind"):
        site.file(group(size=3, machineset=binding), by="blue-lead")
    site.make_live(group(size=3, machineset=binding))
    others = {key: value for key, value in original.items() if key != "serverGroupName"}
    assert provider() == others | {"serverGroupID": groups(nova)["workers"].id}
    assert row(site)["older_machines"] == ["ostest-worker-0-old"]
    assert (
        "predate the group"
        in Visitor(site.user("blue-lead")).open(site.record("server-group", "blue/workers")).text
    )

    with pytest.raises(Invalid, match="Only an admin may bind"):
        site.file(group(tenant="red", size=3, machineset=binding), by="red-lead")
    with pytest.raises(Invalid, match="Another record already sets"):
        site.file(group(tenant="red", size=3, machineset=binding))
    soft = group("soft", policy="soft-anti-affinity", size=9, machineset=binding)
    site.make_live(group(machineset=None), soft, by="blue-lead")
    assert provider()["serverGroupID"] == groups(nova)["soft"].id
    site.make_live(group("soft", remove=True))
    assert provider() == original


def test_an_empty_list_neither_doubles_a_group_nor_ends_a_removal(site, cloud, nova, connected, monkeypatch):
    site.make_live(pool(count=1), group(size=1))
    with monkeypatch.context() as patch:
        for name in ("server_groups", "aggregates", "flavors"):
            patch.setattr(Nova, name, lambda client: [])
        for name in ("projects", "assignments"):
            patch.setattr(Keystone, name, lambda *arguments, **query: [])
        site.sync()
        assert len(list(nova.server_groups(all_projects=True))) == 1
        site.make_live(pool(remove=True), group(remove=True))
    assert (groups(nova), list(nova.aggregates()), list(nova.flavors()), roles(cloud)) == ({}, [], [], set())
