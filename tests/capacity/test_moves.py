import pytest

from approvals import history
from approvals.models import Request
from capacity import maintenance, stuck
from capacity.models import Move
from core.errors import Conflict, Forbidden
from nodes.models import Claim
from nodes.platforms import platform
from tests.fixtures.toy import DOWN, pool

pytestmark = pytest.mark.slow
MOVES = "/api/v1/moves/"


def on(target, *args, **fields):
    return pool(*args, **fields) | {"target": target}


def stages():
    return list(Move.objects.order_by("pk").values_list("stage", flat=True))


def under_way():
    return list(Move.objects.filter(stage__in=Move.OPEN).values_list("pk", flat=True))


def open_steps(world):
    return world.site.api("admin").get("/api/v1/steps/", {"state": "open"}).json()["results"]


def move(world, source="blue/web", destination="red/db", **given):
    reply = world.site.api("admin").post(MOVES, {"source": source, "destination": destination, **given})
    assert reply.status_code == 201, reply.json()
    request = world.site.approve(Request.objects.get(pk=reply.json()["request"]))
    world.settle()
    return request


def install(world, number, was="hpc", now="kube"):
    for target, healthy in ((was, False), (now, True)):
        world[target].hardware[f"{'x' if target == 'hpc' else 'w'}{number}"]["healthy"] = healthy
    world.survey()


@pytest.fixture
def pools(world, two_platforms):
    """blue/web has x1 to x3 on hpc. red/db has w9, which only kube knows."""
    world["kube"].add("w9")
    world.survey()
    world.do(on("hpc", count=3), on("kube", "db", "red", count=1))
    assert world.nodes("red/db") == ["w9"]  # it needed no move
    Move.objects.all().delete()
    return two_platforms


def test_a_node_is_drained_removed_reprovisioned_and_only_then_assigned(world, pools):
    hpc, kube = pools
    hpc.working.add("x2")
    request = move(world, nodes="x[1-2]")
    assert "2 nodes must move from another platform: w[1-2]" in world.site.notes(request)
    assert stages() == ["provisioning", "draining"]
    assert (hpc.pool("blue/web"), hpc.open_to("x1"), hpc.open_to("x2")) == (["x2", "x3"], None, None)
    (step,) = open_steps(world)
    assert "x1 left hpc" in step["instructions"]
    (announced,) = world.events("move.provisioning")
    assert [(n["was"], n["name"], n["uuid"]) for n in announced.detail["nodes"]] == [
        ("x1", "w1", "machine-1")
    ]
    install(world, 1)
    assert (kube.open_to("w1"), stages(), open_steps(world)) == ("red/db", ["done", "draining"], [])
    hpc.working.clear()
    world.settle()
    install(world, 2)
    assert (kube.pool("red/db"), world.site.status(request)) == (["w1", "w2", "w9"], "live")
    assert hpc.machine("x1").fields["parked"]


def test_a_target_that_shows_a_node_up_all_along_proves_nothing(world, pools):
    _, kube = pools
    kube.hardware["w1"]["healthy"] = True
    world.survey()
    assert kube.open_to("w1") is None  # since hpc has it
    move(world, nodes="x1")
    world.survey()
    assert stages() == ["provisioning"]
    assert (
        world.site.api("admin").post(f"/api/v1/steps/{open_steps(world)[0]['id']}/confirm/").status_code
        == 200
    )
    world.settle()
    assert kube.open_to("w1") == "red/db"


def test_a_confirmed_node_must_still_be_seen_ready(world, pools):
    move(world, count=1)
    assert world.site.api("red-lead").post(f"{MOVES}{under_way()[0]}/confirm/").status_code == 403
    assert world.site.api("approver").post(f"{MOVES}{under_way()[0]}/confirm/").json()["stage"] == "arriving"
    world.survey()
    assert pools[1].pool("red/db") == ["w9"]
    install(world, 3)
    assert pools[1].pool("red/db") == ["w3", "w9"]


def test_a_free_node_is_closed_and_seen_idle_before_it_is_reprovisioned(world, pools):
    hpc, _ = pools
    hpc.working.add("x4")
    world.do(on("kube", "db", "red", count=2))
    assert (stages(), hpc.open_to("x4"), open_steps(world)) == (["closing"], None, [])
    hpc.working.clear()
    world.settle()
    assert stages() == ["provisioning"]


def test_a_node_can_move_to_a_target_that_has_never_seen_it(world, pools):
    hpc, kube = pools
    hpc.add("x5")
    world.survey()
    world.do(on("hpc", count=4, include="x5"))
    asked = {"source": "blue/web", "destination": "red/db", "nodes": "x5"}
    assert "kube does not know x5 yet" in world.site.api("admin").post(MOVES, asked).json()["names"][0]
    move(world, nodes="x5", names="w5")
    assert "join kube as w5" in open_steps(world)[0]["instructions"]
    kube.add("w5")
    world.survey()
    assert kube.open_to("w5") == "red/db"


def test_a_booking_moves_its_nodes_at_its_start(world, two_platforms, clock):
    hpc, kube = two_platforms
    request = world.do(on("kube", count=1, starts=clock.day(3)))
    assert ("must move" in world.site.notes(request), hpc.writes, kube.writes) == (True, [], [])
    clock.go_to(3)
    world.settle()
    assert stages() == ["provisioning"]


def test_turning_back_before_anything_was_installed_needs_no_step(world, pools):
    hpc, _ = pools
    hpc.working.add("x1")
    move(world, nodes="x1")
    world.site.approve(stuck.turn_back(under_way(), actor=world.site.user("approver")), by="admin")
    world.settle()
    assert (stages(), hpc.open_to("x1"), hpc.working) == (["cancelled"], "blue/web", {"x1"})
    assert world.nodes("red/db") == ["w9"]


def test_turning_back_a_node_that_may_be_half_installed_has_it_installed_again(world, pools):
    hpc, _ = pools
    move(world, nodes="x1")
    world.site.approve(stuck.turn_back(under_way(), actor=world.site.user("admin")))
    world.settle()
    assert (stages(), hpc.open_to("x1")) == (["cancelled", "provisioning"], None)
    stuck.confirm(under_way(), actor=world.site.user("admin"))
    world.settle()
    assert hpc.open_to("x1") == "blue/web"


def test_a_retry_announces_the_step_again(world, pools):
    move(world, nodes="x1")
    stuck.retry(under_way(), actor=world.site.user("approver"))
    world.settle()
    assert (len(world.events("step.opened")), len(open_steps(world))) == (2, 1)
    assert world.events("move.retried")[0].actor == "approver"


def test_an_admin_forces_a_move_past_a_dead_target_on_the_record(world, pools):
    hpc, kube = pools
    hpc.fault = DOWN
    move(world, nodes="x1")
    ids, admin = under_way(), world.site.user("admin")
    with pytest.raises(Forbidden):
        stuck.force(ids, "It is off.", actor=world.site.user("approver"))
    for stage in ("provisioning", "done"):
        stuck.force(ids, "It is off.", actor=admin)
        world.settle()
        assert stages() == [stage]
    assert kube.pool("red/db") == ["w1", "w9"]
    assert {(event.actor, event.tenant.name) for event in world.events("move.forced")} == {
        ("admin", "blue"),
        ("admin", "red"),
    }
    with pytest.raises(Conflict):
        stuck.force(ids, "Again.", actor=admin)


def test_each_side_sees_the_move_and_not_the_other_tenant(world, pools):
    move(world, nodes="x1")
    for user, sides in (
        ("blue-viewer", ["blue/web", "another tenant"]),
        ("red-lead", ["another tenant", "red/db"]),
    ):
        (row,) = world.site.api(user).get(MOVES).json()["results"]
        assert [row["source"], row["destination"]] == sides
    assert world.site.api("stranger").get(MOVES).json()["count"] == 0
    asked = {"source": "blue/web", "destination": "red/db", "count": 1}
    assert world.site.api("red-lead").post(MOVES, asked).json() == {"source": ["You have no pool blue/web."]}


def test_a_node_is_drained_between_two_tenants_of_one_target_too(world, four):
    world.do(pool(count=2), pool("db", "red", nodes="n4"))
    four.working.add("n1")
    request = move(world, nodes="n1")
    assert four.open_to("n1") is None
    four.working.clear()
    world.settle()
    assert four.pool("red/db") == ["n1", "n4"]
    world.site.approve(history.undo(request, actor=world.site.user("admin")))
    world.settle()
    assert (four.pool("blue/web"), four.pool("red/db")) == (["n1", "n2"], ["n4"])


def test_marking_a_node_broken_shows_whose_it_is_and_offers_a_like_one(world):
    toy = world["toy"]
    toy.add("g1", "g3", gpus=4, gpu_model="H100")
    toy.add("g2", gpus=4, gpu_model="A100")
    toy.add("plain")
    world.connect()
    world.do(pool(nodes="g1"))
    request = world.site.file({"kind": "node", "name": "g1", "maintenance": "A GPU is gone."})
    assert ("blue/web has g1" in world.site.notes(request), world.events("pool.node_broken")) == (True, [])
    world.site.approve(request)
    assert world.events("pool.node_broken")[0].tenant.name == "blue"
    reply = world.site.api("blue-dev").post(f"/api/v1/pools/{world.row()['id']}/replace/", {"node": "g1"})
    world.site.approve(Request.objects.get(pk=reply.json()["request"]))
    world.settle()
    assert toy.pool("blue/web") == ["g3"]
    with pytest.raises(Conflict, match="No node like g3"):
        maintenance.replace(world.site.record("pool", "blue/web"), ["g3"], actor=world.site.user("admin"))


def test_a_booked_node_that_breaks_is_not_handed_out(world, four, clock):
    world.do(pool(count=1, starts=clock.day(1)))
    world.do({"kind": "node", "name": "n1", "maintenance": "A fan."})
    clock.go_to(1)
    world.settle()
    assert (Claim.objects.get().state, four.writes) == ("booked", [])
    world.do({"kind": "node", "name": "n1", "maintenance": None})
    assert four.pool("blue/web") == ["n1"]


def test_a_target_that_only_knows_the_hardware_does_not_pass_for_running_it(
    world, two_platforms, monkeypatch
):
    hpc, kube = two_platforms
    monkeypatch.setattr(platform("toy"), "running_states", ("Ready",))
    kube.hardware["w1"] |= {"healthy": True, "state": "Ready"}
    hpc.hardware["x1"]["state"] = hpc.hardware["x2"]["state"] = "Off"
    world.survey()
    world.do(on("hpc", nodes="x[1-2]"))
    assert (stages(), hpc.pool("blue/web")) == (["provisioning", "done"], ["x2"])
    hpc.hardware["x1"]["state"] = "Ready"
    world.survey()
    assert hpc.pool("blue/web") == ["x1", "x2"]
