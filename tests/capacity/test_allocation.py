import pytest

from approvals import actions
from capacity import transfers
from core.errors import Forbidden, Invalid
from nodes.models import Node, Sighting
from sync.models import Target
from tests.fixtures.toy import pool

H100 = {"gpus": 4, "gpu_model": "NVIDIA H100 80GB HBM3", "memory_gib": 1024}


@pytest.fixture
def mixed(world):
    toy = world["toy"]
    toy.add("a1", "a2", rack="r1", **H100)
    toy.add("a3", "a4", "a5", rack="r2", **H100)
    toy.add("b1", rack="r1", gpus=4, gpu_model="NVIDIA A100-SXM4", memory_gib=256)
    toy.add("b2", rack="r3", gpus=1, gpu_model="NVIDIA T4", memory_gib=64)
    toy.add("big", rack="r1", memory_gib=2048)
    toy.add("c1", "c2", "c10", rack="r1", memory_gib=128)
    toy.add("d1", "d2", rack="r2", memory_gib=128)
    toy.add("c0", rack="r1", memory_gib=128, healthy=False)
    world.connect()
    return toy


@pytest.mark.parametrize(
    ("asked", "nodes"),
    [
        ({"count": 2}, "c1 c2"),
        ({"count": 6}, "big c1 c10 c2 d1 d2"),
        ({"count": 1, "needs": {"gpus": 1}}, "a1"),
        ({"count": 1, "needs": {"gpu_model": "a100"}}, "b1"),
        ({"count": 1, "needs": {"memory_gib": 512}}, "big"),
        ({"count": 3, "needs": {"gpu_model": "H100", "memory_gib": 512}, "placement": "pack"}, "a3 a4 a5"),
        ({"count": 4, "placement": "spread"}, "c1 c2 d1 d2"),
        ({"count": 2, "needs": {"rack": "r2"}}, "d1 d2"),
        ({"count": 2, "include": "d2", "exclude": "c1"}, "c2 d2"),
    ],
)
def test_a_pool_gets_the_plainest_nodes_that_meet_its_needs(world, mixed, asked, nodes):
    world.site.apply(pool(**asked))
    assert world.nodes() == nodes.split()


def test_a_refusal_names_the_condition_that_ran_out(world, mixed):
    world.site.apply({"kind": "node", "name": "a1", "maintenance": "A fan."})
    for asked, words in [
        ({"count": 1, "needs": {"gpu_model": "A10"}}, "0 nodes on offer, with A10 GPUs, and 1"),
        (
            {"count": 6, "needs": {"gpus": 4, "memory_gib": 512}},
            "5 nodes on offer, with at least 4 GPUs, with",
        ),
        ({"count": 5, "needs": {"gpu_model": "H100"}}, "4 nodes on offer, with H100 GPUs, in service"),
        ({"count": 4, "needs": {"gpu_model": "H100"}, "placement": "pack"}, "No rack has more than 3"),
        ({"nodes": "c1", "needs": {"gpus": 1}}, "with at least 1 GPU, unlike c1"),
        ({"count": 1, "include": "c[1-2]"}, "too small to include c2"),
        ({"count": 1, "include": "c1", "exclude": "c1"}, "Both included and excluded"),
        ({"nodes": "c1", "exclude": "c2"}, "goes with a count"),
    ]:
        assert words in world.refusal(pool(**asked))


def test_a_refusal_gives_the_earliest_start_that_works(world, four, clock):
    world.site.apply(pool("a", count=2, ends=clock.day(10)), pool("b", count=2, ends=clock.day(20)))
    world.site.apply(pool("c", nodes="n[1-2]", starts=clock.day(12), ends=clock.day(30)))
    assert clock.stamp(10) in world.refusal(pool(count=2, ends=clock.day(1)))
    assert clock.stamp(20) in world.refusal(pool(count=2, ends=clock.day(5)))  # the gap is too short
    assert clock.stamp(30) in world.refusal(pool(count=3))
    world.site.apply(pool(count=3, starts=clock.day(30)))
    assert "No later start" in world.refusal(pool("d", count=2))


def test_a_pool_keeps_its_nodes_and_sheds_broken_and_idle_ones_first(world, mixed):
    world.do(pool(nodes="a[1-3]"))
    world.do(pool(count=4))
    assert world.nodes() == ["a1", "a2", "a3", "c1"]
    mixed.working.add("a3")
    world.do({"kind": "node", "name": "c1", "maintenance": "A fan."}, pool(count=3))
    assert world.nodes() == ["a1", "a2", "a3"]
    world.do(pool(count=1))
    assert world.nodes() == ["a3"]


def test_only_a_change_of_needs_costs_a_pool_the_nodes_that_fall_short(world, mixed):
    world.do(pool(count=1, needs={"gpus": 4}))
    mixed.hardware["a1"]["gpus"] = 3
    world.survey()
    world.do(pool(count=2))
    assert world.nodes() == ["a1", "a2"]
    world.do(pool(needs={"memory_gib": 512}))
    assert world.nodes() == ["a2", "a3"]


def test_a_packed_pool_grows_in_its_own_rack(world, mixed):
    world.do(pool(count=2, needs={"gpu_model": "H100"}, placement="pack"))
    assert "in the pool's rack r1" in world.refusal(pool(count=3))


def test_two_pools_can_trade_nodes_in_one_request(world, four):
    world.do(pool(nodes="n1"), pool("db", "red", nodes="n2"))
    world.do(pool(nodes="n2"), pool("db", "red", nodes="n1"))
    assert (four.pool("blue/web"), four.pool("red/db")) == (["n2"], ["n1"])


def test_an_approver_swaps_nodes_within_the_needs_and_approves(world, mixed):
    site = world.site
    request = site.file(pool(count=2, needs={"gpu_model": "H100"}), by="blue-dev")
    with pytest.raises(Forbidden):
        transfers.swap(request, "blue/web", "a5", actor=site.user("blue-dev"))
    with pytest.raises(Invalid, match="unlike c1"):
        transfers.swap(request, "blue/web", "c1", actor=site.user("approver"))
    given = {"pool": "blue/web", "include": "a5", "exclude": "a1"}
    assert site.api("approver").post(f"/api/v1/requests/{request.pk}/swap/", given).status_code == 200
    request.refresh_from_db()
    site.approve(request)
    assert world.nodes() == ["a2", "a5"]
    assert "include" not in site.record("pool", "blue/web").spec


def test_anyone_can_ask_how_many_match_and_are_free(world, mixed, clock):
    world.site.apply(pool("secret", "red", nodes="a[1-4]", ends=clock.day(3)))
    ask = {"target": "toy", "gpu_model": "H100", "count": 2, "pool": "red/secret"}
    answer = world.site.api("blue-dev").get("/api/v1/availability/", ask).json()
    assert (answer["matching"], answer["free"], answer["enough"]) == (5, 1, False)
    assert answer["earliest"] == clock.day(3)
    assert world.site.api("red-lead").get("/api/v1/availability/", ask).json()["free"] == 5
    assert world.site.api("blue-dev").get("/api/v1/availability/", {"target": "nowhere"}).status_code == 400


def test_the_queries_do_not_grow_with_the_nodes(world, four, django_assert_max_num_queries):
    target, admin = Target.objects.get(), world.site.user("admin")
    nodes = Node.objects.bulk_create(Node(name=f"m{n}", rack=f"r{n // 50}") for n in range(2000))
    Sighting.objects.bulk_create(Sighting(node=n, target=target, name=n.name, offered=True) for n in nodes)
    with django_assert_max_num_queries(100):
        actions.preview([pool(count=500, placement="spread")], actor=admin)
