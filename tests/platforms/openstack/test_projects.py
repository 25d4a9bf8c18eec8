import pytest

from core.errors import Invalid
from platforms.openstack.client.api import Service
from sync.actions import confirm_step
from sync.models import Resource
from sync.reconciler import reconcile
from tests.fixtures.site import adoptable
from tests.platforms.openstack.helpers import aggregates, pool, project, project_id, quota, roles


def test_a_project_on_the_shared_hosts_waits_for_its_network(site, cloud, connected):
    request = site.apply(project(cores=40, memory_gib=64), by="blue-lead")
    site.until(lambda: site.reasons() == "Give the project blue a network")
    assert (quota(cloud).cores, quota(cloud).ram, quota(cloud).instances) == (40, 65536, 10)
    assert roles(cloud) == {("blue-lead", "member")}
    confirm_step(Resource.objects.get(type="step"), actor=site.user("approver"))
    site.until(request)

    request = site.make_live(project(cores=50), pool(count=1), by="blue-lead")
    assert "keeps the tenant's servers on its pools" in site.notes(request)
    assert quota(cloud).cores == 50 + 64
    for spec, field in [
        (project(name="second"), "one project"),
        (project(adopt=True), "Only an admin"),
        (project(project="admin"), "can't change"),
    ]:
        with pytest.raises(Invalid, match=field):
            site.file(spec, by="blue-lead")
    with pytest.raises(Invalid, match="Only an admin"):
        site.file(project("red", project="admin"), by="red-lead")


def test_a_project_is_adopted_with_its_aggregate_and_groups(site, cloud, nova, connected):
    name = "Ocean_Models"
    theirs = cloud.add_project(name)
    nova.update_quota_set(theirs.current_project_id, cores=500, ram=1024)
    aggregate = nova.create_aggregate(name="Ocean hosts")
    nova.set_aggregate_metadata(aggregate, filter_tenant_id=theirs.current_project_id, ssd="true")
    for host in ("compute5", "compute6"):
        nova.add_host_to_aggregate(aggregate, host)
    twins = {
        theirs.compute.create_server_group(name="Web tier", policy=p).id
        for p in ("affinity", "anti-affinity")
    }
    site.sync()

    ((title, specs),) = adoptable(connected).items()
    assert title == f"Project {name} with 1 aggregate and 2 server groups, for the new tenant ocean-models"
    site.make_live(*specs)
    assert aggregates(cloud) == {"Ocean hosts": ["compute5", "compute6"]}
    assert nova.get_aggregate(aggregate.id).metadata["ssd"] == "true"
    assert {group.id for group in theirs.compute.server_groups()} == twins
    assert {
        row["group_id"] for row in site.api("admin").get("/api/v1/server-groups/").json()["results"]
    } == twins
    assert (quota(cloud, name).cores, quota(cloud, name).ram) == (500, 2 * 262144)
    assert (name, "member") in roles(cloud, name)
    site.sync()
    assert adoptable(connected) == {}

    with pytest.raises(Invalid, match="in use"):
        site.file(project("ocean-models", remove=True))
    site.make_live(project("ocean-models", cores=10))
    assert quota(cloud, name).cores == 10 + 128
    site.make_live({"kind": "tenant", "name": "ocean-models", "remove": True})
    assert (quota(cloud, name).cores, quota(cloud, name).ram) == (500, 1024)
    assert roles(cloud, name) == {(name, "member")}


def test_a_pool_that_found_a_project_in_its_way_goes_on_once_that_is_adopted(site, cloud, nova, connected):
    nova.update_quota_set(cloud.add_project("blue").current_project_id, cores=-1)
    site.sync()
    request = site.apply(pool(count=1))
    site.until(request, "failed")
    with pytest.raises(Invalid, match="no project red to adopt"):
        site.file(project("red", adopt=True))
    site.make_live(project(adopt=True))
    site.until(request)
    assert (quota(cloud).cores, aggregates(cloud)) == (-1, {"blue.gpu": ["compute1"]})


def test_a_project_that_was_deleted_by_hand_is_made_again(site, cloud, nova, connected):
    site.make_live(pool(count=1))
    cloud.admin.identity.delete_project(project_id(cloud))
    site.sync()
    site.until(site.record("pool", "blue/gpu"))
    assert next(nova.aggregates()).metadata["filter_tenant_id"] == project_id(cloud)
    assert (quota(cloud).cores, len(list(cloud.connect("blue-lead", "blue").compute.flavors()))) == (64, 3)
    cloud.admin.identity.delete_project(project_id(cloud))
    site.make_live(pool(remove=True))
    assert aggregates(cloud) == {}


def test_members_cost_a_call_each_to_add_and_none_to_check(site, cloud, connected, monkeypatch):
    members = {f"user{number}": "member" for number in range(5)}
    for name in members:
        cloud.add_user(name)
    site.make_live({"kind": "tenant", "name": "green", "members": members})
    site.sync()
    calls, call = [], Service.call
    monkeypatch.setattr(
        Service, "call", lambda *args, **query: calls.append(args[1:3]) or call(*args, **query)
    )
    site.apply(pool(tenant="green", count=3))
    reconcile(connected.pk)
    assert roles(cloud, "green") == {(name, "member") for name in members}
    assert calls.count(("GET", "/users")) == 1

    calls.clear()
    reconcile(connected.pk, full=True)
    assert len(calls) <= 11
