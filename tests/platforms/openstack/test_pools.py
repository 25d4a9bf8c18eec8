import pytest

from core.errors import Invalid
from core.kinds import kinds
from core.models import Record
from nodes.models import Sighting
from platforms.openstack.client.nova import Nova
from sync import actions
from sync.drivers.errors import Cause, TargetError
from tests.platforms.openstack.helpers import (
    aggregates,
    claims,
    disabled,
    pool,
    project_id,
    quota,
    roles,
    writes,
)


def test_discovery_changes_nothing_and_leaves_out_what_is_another_s(site, cloud, nova, connect_cloud):
    for name, host, metadata in [
        ("theirs", "compute6", {"filter_tenant_id_2": "abc"}),
        ("r7", "compute5", {"rack": "r7", "availability_zone": "west"}),
    ]:
        aggregate = nova.create_aggregate(name=name)
        nova.set_aggregate_metadata(aggregate, **metadata)
        nova.add_host_to_aggregate(aggregate, host)
    nova.disable_service(next(nova.services(host="compute4")), disabled_reason="A fan failed")
    connect_cloud()

    rows = site.api("admin").get("/api/v1/nodes/?target=cloud").json()["results"]
    assert [(row["name"], row["cpus"], row["memory_gib"]) for row in rows] == [
        (h, 64, 256) for h in cloud.hosts
    ]
    assert rows[4]["rack"] == "r7"
    assert [s.name for s in Sighting.objects.filter(offered=False)] == ["compute6"]
    assert [s.name for s in Sighting.objects.filter(healthy=False)] == ["compute4"]
    assert Sighting.objects.get(labels__zone="west").name == "compute5"
    assert writes() == 0


def test_a_pool_from_request_to_removal(site, cloud, nova, connected):
    other, tiny = cloud.add_project("other"), cloud.add_flavor()
    theirs = nova.create_aggregate(name="fast-disks")
    nova.add_host_to_aggregate(theirs, "compute1")
    request = site.make_live(pool(nodes="compute[1-5]"), by="blue-lead")
    assert "both ways" in site.notes(request)
    assert "no access yet: blue-dev, blue-viewer" in site.notes(request)
    assert roles(cloud) == {("blue-lead", "member")}
    assert (quota(cloud).cores, quota(cloud).ram) == (320, 5 * 262144)

    blue = cloud.connect("blue-lead", "blue")
    given = {flavor.name: flavor.id for flavor in blue.compute.flavors() if not flavor.is_public}
    assert sorted(given) == ["blue.gpu.16c-60g", "blue.gpu.4c-15g", "blue.gpu.64c-240g"]
    assert [flavor.name for flavor in other.compute.flavors()] == ["tiny"]
    own = [cloud.boot(blue, given["blue.gpu.64c-240g"]), cloud.boot(blue, tiny)]
    assert {server.compute_host for server in own} <= set(cloud.hosts[:5])
    assert {cloud.boot(other, tiny).compute_host for _ in range(2)} == {"compute6"}

    before = writes()
    site.sync()
    assert writes() == before

    site.make_live(pool(remove=True))
    assert aggregates(cloud) == {"fast-disks": ["compute1"]}
    assert [flavor.name for flavor in nova.flavors()] == ["tiny"]
    assert (roles(cloud), quota(cloud).cores, disabled(cloud), claims()) == (set(), 20, {}, {})

    kept = project_id(cloud)
    site.make_live(pool(count=1))
    assert project_id(cloud) == kept


def test_gpus_that_placement_knows_are_counted(site, cloud, connect_cloud):
    placement = cloud.admin.placement
    host = next(placement.resource_providers(name="compute3.sandbox.test"))
    devices = []
    for number, sort in enumerate(["PGPU", "PGPU", "SRIOV_NET_VF"]):
        devices.append(placement.create_resource_provider(name=f"device{number}", parent_provider_id=host.id))
        inventory = {"resource_provider_generation": 0, "inventories": {sort: {"total": 1}}}
        placement.put(f"/resource_providers/{devices[-1].id}/inventories", json=inventory, raise_exc=True)
    connect_cloud()
    for device in devices:
        placement.delete_resource_provider(device)
    assert list(Sighting.objects.filter(node__gpus__gt=0).values_list("name", "node__gpus")) == [
        ("compute3", 2)
    ]


def test_what_is_changed_by_hand_comes_back(site, cloud, nova, connected):
    site.make_live(pool(nodes="compute[1-2]"))
    keystone, blue, other = cloud.admin.identity, project_id(cloud), cloud.add_project("other")
    aggregate = nova.find_aggregate("blue.gpu", ignore_missing=False)
    nova.remove_host_from_aggregate(aggregate, "compute1")
    nova.add_host_to_aggregate(aggregate, "compute3")
    nova.set_aggregate_metadata(aggregate, filter_tenant_id_2=other.current_project_id, ssd="true")
    nova.update_quota_set(blue, cores=1000)
    nova.delete_flavor(nova.find_flavor("blue.gpu.4c-15g", ignore_missing=False))
    nova.flavor_add_tenant_access(
        nova.find_flavor("blue.gpu.16c-60g", ignore_missing=False), other.current_project_id
    )
    lead, member = next(keystone.users(name="blue-lead")), next(keystone.roles(name="member"))
    keystone.unassign_project_role_from_user(blue, lead, member)
    site.sync()

    assert aggregates(cloud) == {"blue.gpu": ["compute1", "compute2"]}
    metadata = nova.get_aggregate(aggregate.id).metadata
    assert (metadata["filter_tenant_id"], metadata["ssd"]) == (blue, "true")
    assert "filter_tenant_id_2" not in metadata
    assert (quota(cloud).cores, roles(cloud)) == (128, {("blue-lead", "member")})
    assert (len(list(nova.flavors())), list(other.compute.flavors())) == (3, [])
    record = site.record("pool", "blue/gpu")
    assert site.status(record) == "live"
    assert kinds["pool"].accept_drift(record) == {"nodes": "compute[2-3]"}

    rival = nova.create_aggregate(name="rival")
    nova.set_aggregate_metadata(rival, filter_tenant_id=other.current_project_id)
    nova.add_host_to_aggregate(rival, "compute2")
    site.sync()
    assert site.status(record) == "failed"
    assert "opens compute2 to another project" in site.reasons()


def test_pools_share_a_quota(site, cloud, nova, connected):
    site.make_live(pool(nodes="compute[1-2]"), pool("cpu", count=1))
    assert quota(cloud).cores == 192
    site.make_live(pool(nodes="compute1"))
    assert aggregates(cloud) == {"blue.gpu": ["compute1"], "blue.cpu": ["compute3"]}
    assert quota(cloud).cores == 128


def test_a_role_follows_an_account_that_comes_late_and_goes_with_the_member(site, cloud, connected):
    site.make_live(pool(count=1))
    cloud.add_user("blue-viewer")
    site.sync()
    assert roles(cloud) == {("blue-lead", "member"), ("blue-viewer", "reader")}
    actions.remove_member(site.record("tenant", "blue"), "blue-viewer", actor=site.user("blue-lead"))
    site.until(site.record("pool", "blue/gpu"))
    assert roles(cloud) == {("blue-lead", "member")}

    keystone = cloud.admin.identity
    reader = next(keystone.roles(name="reader"))
    keystone.assign_project_role_to_user(project_id(cloud), cloud.add_user("early"), reader)
    for members in ({"early": "viewer"}, {"blue-lead": "owner"}):
        site.apply({"kind": "tenant", "name": "blue", "members": members})
        site.until(site.record("pool", "blue/gpu"))
    assert roles(cloud) == {("blue-lead", "member")}


def test_members_map_to_other_names_or_to_groups(site, cloud, connected):
    target = {"kind": "target", "name": "cloud"}
    cloud.add_user("blue-dev@example.org")
    owners = cloud.admin.identity.create_group(name="blue-owners")
    site.make_live(target | {"users": "{user}@example.org"}, pool(count=1))
    assert roles(cloud) == {("blue-dev@example.org", "member")}
    site.make_live(target | {"groups": "{tenant}-{role}s"})
    site.until(site.record("pool", "blue/gpu"))
    assert roles(cloud) == {("blue-owners", "member")}
    cloud.admin.identity.delete_group(owners)
    for field, value in [("users", "{user.email}"), ("roles", {"owner": "Admin"}), ("domain", "Other")]:
        with pytest.raises(Invalid, match=field):
            site.file(target | {field: value})


def test_what_is_not_ours_is_left_alone(site, cloud, nova, connected):
    cloud.add_project("red")
    nova.create_aggregate(name="blue.gpu")
    site.sync()
    request = site.apply(pool(count=1), pool(tenant="red", count=1))
    assert "has an aggregate blue.gpu" in site.notes(request)
    assert "has a project red" in site.notes(request)
    site.until(lambda: site.reasons().count("is not ours") == 2)
    assert (aggregates(cloud), roles(cloud, "red")) == ({"blue.gpu": []}, {("red", "member")})
    assert quota(cloud).cores == 20
    site.make_live(pool(remove=True), pool(tenant="red", remove=True))
    assert (aggregates(cloud), claims(), disabled(cloud)) == ({"blue.gpu": []}, {}, {})


def test_a_later_tenant_of_the_same_name_does_not_get_the_project(site, cloud, connected):
    site.make_live(pool(count=1))
    site.make_live({"kind": "tenant", "name": "blue", "remove": True})
    site.apply({"kind": "tenant", "name": "blue", "members": {"blue-lead": "owner"}}, pool(count=1))
    site.until(lambda: "project blue already exists and is not ours" in site.reasons())
    assert roles(cloud) == set()


def test_an_aggregate_that_was_made_and_not_yet_marked_is_finished(site, cloud, connected, monkeypatch):
    def cut_off(*arguments):
        monkeypatch.setattr(Nova, "set_metadata", set_metadata)
        raise TargetError(Cause.SERVER, "Nova fell over.")

    set_metadata = Nova.set_metadata
    monkeypatch.setattr(Nova, "set_metadata", cut_off)
    site.make_live(pool(count=1))
    assert aggregates(cloud) == {"blue.gpu": ["compute1"]}


def test_letting_go_takes_only_our_marks(site, cloud, nova, connected):
    site.make_live(pool(count=1))
    actions.stop_managing(site.record("pool", "blue/gpu"), actor=site.user("admin"))
    site.until(lambda: not Record.objects.filter(kind="pool").exists())
    assert nova.find_aggregate("blue.gpu", ignore_missing=False).metadata.keys() == {
        "filter_tenant_id",
        "tenantry_pool",
    }
    assert ["Tenantry" in flavor.description for flavor in nova.flavors()] == [False] * 3
    assert cloud.admin.identity.get_project(project_id(cloud)).tags == []
    assert (roles(cloud), quota(cloud).cores) == ({("blue-lead", "member")}, 64)
