import csv
import io
from datetime import timedelta

import pytest

from approvals.models import Request
from capacity import usage
from capacity.models import Move
from capacity.pictures import fleet, timeline
from nodes.models import Claim, Node
from tests.fixtures.toy import pool
from tests.pages.visitor import Visitor

pytestmark = pytest.mark.slow


@pytest.fixture
def visit(world):
    return lambda name, target: Visitor(world.site.user(name)).open(target)


def web(world):
    return world.site.record("pool", "blue/web")


def test_the_form_counts_what_matches_and_is_free(world, four, clock, visit):
    world.do(pool("db", "red", count=3, ends=clock.day(3)))
    page = visit("blue-dev", "/new/pool/?tenant=blue&target=toy&count=2")
    assert "4 nodes match, and 1 is free" in page.text
    assert "The earliest start that works is" in page.text


def test_one_click_asks_to_renew(world, four, clock, visit):
    world.do(pool(count=1, starts=clock.day(1), ends=clock.day(8)))
    assert not any(text.startswith("Renew") for text in visit("blue-viewer", web(world)).buttons)
    page = visit("blue-dev", web(world))
    page.press(next(text for text in page.buttons if text.startswith("Renew until")))
    assert Request.objects.get(state="pending").revisions.get().after["ends"] == clock.day(15)
    assert "A renewal is pending" in visit("blue-dev", web(world)).text


def test_both_sides_see_a_late_hand_over(world, four, clock, visit):
    world.do(pool(nodes="n1", ends=clock.day(1)), pool("db", "red", nodes="n1", starts=clock.day(1)))
    four.working.add("n1")
    clock.go_to(2)
    world.settle()
    theirs, ours = visit("red-lead", world.site.record("pool", "red/db")), visit("blue-lead", web(world))
    assert ("has not left 1 of your nodes" in theirs.text, "blue" in theirs.text) == (True, False)
    assert ("Another pool is waiting for 1" in ours.text, "red/" in ours.text) == (True, False)
    filed = ours.follow("Ask to evict the work").press("Send request")
    assert "Ends the work of blue/web on 1 node: n1" in filed.text
    assert "Still awaited: 1 admin" in filed.text


def test_an_approver_swaps_nodes_and_a_member_undoes_the_request(world, four, visit):
    request = world.site.file(pool(count=2), by="blue-dev")
    form = visit("approver", request).follow("Swap nodes")
    assert "does not offer n9" in form.press("Plan again", {"include": "n9"}).text
    form.press("Plan again", {"exclude": "n1"}).press("Approve")
    assert world.nodes() == ["n2", "n3"]
    assert "Version 1" in visit("blue-viewer", web(world)).text
    assert "Remove pool blue/web" in visit("blue-dev", request).follow("Undo").press("Send request").text


def test_a_move_is_asked_for_followed_and_forced_on_pages(world, two_platforms, visit):
    world["kube"].add("w9")
    world.survey()
    world.do(pool(count=2) | {"target": "hpc"}, pool("db", "red", count=1) | {"target": "kube"})
    given = {"destination": world.site.record("pool", "red/db").pk, "nodes": "x4"}
    form = visit("admin", web(world)).follow("Move nodes")
    assert "blue/web does not have x4" in form.press("Send request", given).text
    form.press("Send request", given | {"nodes": "x1"}).press("Approve")
    world.settle()
    assert "The site to install it for kube" in visit("admin", Request.objects.latest("pk")).text
    url = f"/moves/force/?selected={Move.objects.get(stage='provisioning').pk}"
    assert visit("approver", url).status == 403
    visit("admin", url).press("Force", {"reason": "It is there."})
    assert not Move.objects.filter(stage__in=Move.OPEN).exists()


def test_a_broken_node_s_page_offers_its_replacement(world, four, visit):
    world.do(pool(count=1))
    request = world.do({"kind": "node", "name": "n1", "maintenance": "A fan."})
    button = "Ask to replace it with n2"
    assert button in visit("admin", request).buttons
    assert button in visit("blue-dev", web(world)).buttons
    assert "Replace n1 with n2" in visit("admin", Node.objects.get(name="n1")).press(button).text


def test_the_map_colours_by_tenant_platform_and_health(world, two_platforms, visit, monkeypatch):
    two_platforms[0].hardware["x4"]["healthy"] = False
    world.survey()
    world.do(pool(nodes="x1") | {"target": "hpc"}, pool("db", "red", nodes="w2") | {"target": "kube"})

    def legend(view):
        return {entry["name"]: entry["count"] for entry in fleet.draw(view)["legend"]}

    assert legend("tenant") == {"blue": 1, "moving": 1, "free": 2}
    assert legend("platform") == {"hpc": 3, "moving": 1}
    assert legend("health") == {"healthy": 2, "moving": 1, "unhealthy": 1}
    assert visit("approver", "/map/").html.count('<a href="/nodes/') >= 4
    monkeypatch.setattr(fleet, "MOST_LINKED", 3)
    assert "x1: blue" not in visit("approver", "/map/").html
    assert visit("blue-lead", "/map/").status == 403


def test_the_timeline_counts_all_bookings_and_names_only_one_s_own(world, four, clock, visit):
    world.do(
        pool(count=1, ends=clock.day(7)),
        pool("secret", "red", count=2, starts=clock.day(3), ends=clock.day(14)),
    )
    (sort,) = timeline.draw(world.site.user("blue-dev"), 4)["sorts"]
    assert [level["free"] for level in sort["levels"]] == [3, 1, 2, 4]
    text = visit("blue-dev", "/timeline/").text
    assert ("blue/web" in text, "secret" in text) == (True, False)


def test_hours_are_split_at_the_month_and_outlive_the_pool(world, visit):
    world["toy"].add("g1", "g2", "g3", gpus=4)
    world.connect()
    world.do(pool(count=2), pool("db", "red", count=1))
    world.do(pool(remove=True))
    first, second, *_ = usage.month_starts(3)
    hour = timedelta(hours=1)
    Claim.objects.filter(tenant_name="blue").update(starts=second - 10 * hour, ends=second + hour / 2)
    reply = world.site.api("blue-viewer").get("/api/v1/usage/", {"format": "csv"})
    assert list(csv.reader(io.StringIO(reply.getvalue().decode()))) == [
        ["month", "tenant", "node_hours", "gpu_hours"],
        [f"{first:%Y-%m}", "blue", "20.0", "80.0"],
        [f"{second:%Y-%m}", "blue", "1.0", "4.0"],
    ]
    assert "blue 21 84" in visit("approver", "/usage/").text
    assert "blue" not in visit("red-lead", "/usage/").text
    assert visit("red-lead", "/usage/?months=0").status == 400
