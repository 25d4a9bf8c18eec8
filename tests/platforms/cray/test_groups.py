"""Pools on a system without TAPMS: each is an HSM group of our own."""

import pytest

from approvals import drift
from core.errors import Invalid, explain
from core.models import Event
from nodes.models import Claim, Sighting
from sandbox.processes import free_port
from sync import actions
from tests.fixtures.cray import COMPUTE, EXCLUSIVE, LOGIN, MANAGEMENT, hsm_target, pool


def test_discovery_fills_the_inventory_and_offers_only_what_is_free(site, hsm):
    hsm.add_nodes(COMPUTE[:3], gpus=4)
    hsm.add_nodes([MANAGEMENT], role="Management")
    hsm.add_group("theirs", COMPUTE[:1], exclusiveGroup=EXCLUSIVE)
    hsm.add_group("open", COMPUTE[:2])
    before = hsm.groups()
    site.make_live(hsm_target(hsm))

    assert sorted(Sighting.objects.filter(offered=True).values_list("name", flat=True)) == COMPUTE[1:3]
    node = Sighting.objects.get(name=COMPUTE[1]).node
    assert (node.rack, node.cpus, node.memory_gib, node.gpus) == ("x3000", 128, 512, 4)
    assert hsm.groups() == before

    hsm("DELETE", f"/State/Components/{COMPUTE[2]}")
    site.sync()
    assert Sighting.objects.get(name=COMPUTE[2]).missing_since


def test_a_target_says_that_its_address_is_wrong(site, hsm):
    site.until(site.apply(hsm_target(hsm, url=f"http://127.0.0.1:{free_port()}/hsm/v2")), "failed")
    assert "Can't connect to HSM" in site.reasons()


@pytest.mark.parametrize("url", ["ftp://cray", "cray", "https://cray:port", "https://me:secret@cray/hsm/v2"])
def test_a_bad_address_is_refused(site, hsm, url):
    with pytest.raises(Invalid) as refusal:
        site.file(hsm_target(hsm, url=url))
    assert explain(refusal.value).startswith("changes.0.url")


def test_a_pool_grows_shrinks_and_leaves_nothing(site, cray):
    cray.add_group("site", COMPUTE[:2], tags=["theirs"])
    before = cray.groups()
    site.make_live(pool(nodes="X3000C0S019B[0-1]N00"), by="blue-lead")
    assert cray.members("blue-hpc") == COMPUTE[:2]
    assert cray.groups()["blue-hpc"]["exclusiveGroup"] == EXCLUSIVE

    site.make_live(pool(count=3, login_count=1))
    assert cray.members("blue-hpc") == [*COMPUTE[:3], LOGIN[0]]
    site.make_live(pool(nodes=COMPUTE[2]))
    assert cray.members("blue-hpc") == [COMPUTE[2]]

    site.make_live(pool(remove=True))
    assert cray.groups() == before
    assert not Claim.objects.exclude(state="ended").exists()


def test_one_request_moves_a_node_between_pools(site, cray):
    site.make_live(pool(nodes=COMPUTE[:2]))
    site.make_live(pool("red", nodes=COMPUTE[0]), pool(nodes=COMPUTE[1]))
    assert (cray.members("blue-hpc"), cray.members("red-hpc")) == ([COMPUTE[1]], [COMPUTE[0]])


def test_changes_by_hand_are_put_back_and_an_idle_pass_writes_nothing(site, cray):
    site.make_live(pool(count=2))
    cray("DELETE", f"/groups/blue-hpc/members/{COMPUTE[0]}")
    cray("POST", "/groups/blue-hpc/members", {"id": COMPUTE[5]})
    site.sync()
    assert cray.members("blue-hpc") == COMPUTE[:2]
    cray("DELETE", "/groups/blue-hpc")
    site.sync()
    assert cray.members("blue-hpc") == COMPUTE[:2]

    writes = Event.objects.filter(action="resource.written").count()
    site.sync()
    assert Event.objects.filter(action="resource.written").count() == writes


def test_drift_can_be_accepted(site, cray):
    site.make_live(hsm_target(cray, repair_drift=False), pool(count=2))
    cray("DELETE", f"/groups/blue-hpc/members/{COMPUTE[0]}")
    site.sync()
    site.until(site.approve(drift.accept(site.record("pool", "blue/hpc"), actor=site.user("admin"))))
    assert site.record("pool", "blue/hpc").spec["nodes"] == COMPUTE[1]


def test_a_node_that_a_rival_group_took_is_named_and_left_there(site, cray):
    request = site.apply(pool(count=2))
    cray.add_group("rival", COMPUTE[:1], exclusiveGroup=EXCLUSIVE)
    site.until(lambda: f"Another exclusive HSM group holds {COMPUTE[0]}" in site.reasons())
    assert (cray.members("rival"), cray.members("blue-hpc")) == ([COMPUTE[0]], [COMPUTE[1]])
    cray("DELETE", "/groups/rival")
    site.until(request)


def test_a_group_that_is_not_ours_is_never_touched(site, cray):
    request = site.apply(pool(count=1, group="late"))
    cray.add_group("late", COMPUTE[4:5])
    site.until(request, "failed")
    site.make_live(pool(remove=True))
    assert cray.members("late") == COMPUTE[4:5]

    site.sync()
    with pytest.raises(Invalid, match="already has a group late"):
        site.file(pool(count=1, group="Late"))


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"nodes": "nid000001"}, "nodes"),
        ({"nodes": MANAGEMENT}, "nodes"),
        ({"count": 1, "group": "my group"}, "group"),
        ({"count": 1, "group": "a" * 256}, "group"),
        ({"count": 1, "login_count": 9}, "login_count"),
    ],
)
def test_what_hsm_could_not_do_is_refused_at_its_field(site, cray, fields, field):
    with pytest.raises(Invalid) as refusal:
        site.file(pool(**fields))
    assert explain(refusal.value).startswith(f"changes.0.{field}:")


def test_letting_go_takes_off_our_mark_and_nothing_else(site, cray):
    site.make_live(pool(count=2))
    cray("PATCH", "/groups/blue-hpc", {"tags": ["theirs", *cray.groups()["blue-hpc"]["tags"]]})
    actions.stop_managing(site.record("pool", "blue/hpc"), actor=site.user("admin"))
    site.sync()
    assert (cray.groups()["blue-hpc"]["tags"], cray.members("blue-hpc")) == (["theirs"], COMPUTE[:2])
