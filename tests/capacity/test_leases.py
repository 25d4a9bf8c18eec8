from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from approvals import actions
from approvals.models import Request
from capacity import leases
from core.errors import Conflict, Forbidden
from nodes.models import Claim
from sync import types, windows
from sync.models import Target
from tests.fixtures.toy import pool

EVICT = {"kind": "eviction", "tenant": "blue", "name": "web"}


@pytest.fixture
def at(world, clock):
    def go_to(days):
        clock.go_to(days)
        world.settle()

    return go_to


def renew(world, key="blue/web"):
    return leases.renew(world.site.record("pool", key), actor=world.site.user("blue-dev"))


def test_a_booking_touches_nothing_before_its_start_and_leaves_at_its_end(world, four, clock, at):
    request = world.do(pool(count=2, starts=clock.day(30), ends=clock.day(40)))
    at(29)
    assert (four.writes, world.row()["phase"], world.site.status(request)) == ([], "booked", "waiting")
    assert f"Booked from {clock.stamp(30)}" in world.site.reasons()
    at(30)
    assert (four.pool("blue/web"), world.row()["phase"]) == (["n1", "n2"], "running")
    assert world.site.status(request) == "live"
    at(40)
    assert (four.pool("blue/web"), world.row()["phase"], world.row()["size"]) == ([], "ended", 0)
    assert four.machine("n1").fields == {"theirs": "kept"}


def test_bookings_share_a_node_only_when_their_spans_do_not_meet(world, four, clock, at):
    world.do(pool(nodes="n1", starts=clock.day(10), ends=clock.day(20)))
    for span in ({}, {"ends": clock.day(11)}, {"starts": clock.day(19)}):
        assert "Already in another pool" in world.refusal(pool("db", "red", nodes="n1", **span))
    world.do(
        pool("db", "red", nodes="n1", ends=clock.day(10)), pool("ml", "red", nodes="n1", starts=clock.day(20))
    )
    for day, holder in ((9, "red/db"), (10, "blue/web"), (20, "red/ml")):
        at(day)
        assert four.open_to("n1") == holder


def test_what_fell_in_an_outage_is_caught_up(world, four, clock, at):
    world.do(
        pool("old", nodes="n1", ends=clock.day(1)),
        pool("missed", nodes="n1", starts=clock.day(1), ends=clock.day(2)),
        pool("new", "red", nodes="n1", starts=clock.day(2)),
    )
    held = []
    four.on_write = lambda edit: held.append(edit.changes.get("pool"))
    at(5)
    assert four.open_to("n1") == "red/new"
    assert "blue/missed" not in held
    assert world.row("blue/missed")["phase"] == "ended"


def test_times_that_cannot_work_are_refused_at_their_field(world, four, clock):
    world.do(pool("running", count=1))
    for spec, words in [
        (pool(count=1, ends=clock.day(-1)), "ends: This is in the past"),
        (pool(count=1, starts=clock.day(2), ends=clock.day(2)), "ends: The end must come after"),
        (pool(count=1, starts="next week"), "starts: Datetime has wrong format"),
        (pool(count=1, ends="9999-12-31T23:59Z"), "ends: Give a year"),
        (pool("running", starts=clock.day(2)), "starts: The pool has started"),
    ]:
        assert words in world.refusal(spec)
    world.do(pool(count=1, starts="2100-03-01T02:00+02:00", ends="2100-06-01"))
    assert [world.row()["spec"][name] for name in ("starts", "ends")] == [
        "2100-03-01T00:00:00Z",
        "2100-06-01T00:00:00Z",
    ]


def test_busy_nodes_stay_closed_and_overdue_until_their_work_ends(world, four, clock, at):
    world.do(pool(count=2, ends=clock.day(1)), pool("db", "red", nodes="n2", starts=clock.day(1)))
    four.working.add("n2")
    at(1.5)
    assert (four.open_to("n1"), four.open_to("n2"), four.working) == ("anyone", None, {"n2"})
    assert [(world.row(key)["phase"], world.row(key)["late"]) for key in ("blue/web", "red/db")] == [
        ("overdue", True),
        ("running", True),
    ]
    assert "The hand-over is late" in world.site.reasons()
    assert sorted(event.tenant.name for event in world.events("pool.late")) == ["blue", "red"]
    assert len(world.events("pool.overdue")) == 1
    four.working.clear()
    world.settle()
    assert (four.open_to("n2"), world.row()["phase"], world.row("red/db")["late"]) == (
        "red/db",
        "ended",
        False,
    )


def test_only_an_admin_approves_evicting_and_no_rule_does(world, four, clock, at):
    world.do({"kind": "rule", "name": "all", "kinds": ["eviction"], "approvals": 0})
    world.do(pool(count=1, ends=clock.day(1)))
    assert "giving no nodes back" in world.refusal(EVICT)
    four.working.add("n1")
    at(2)
    request = world.site.file(EVICT, by="blue-lead")
    assert (request.state, request.plan["confirm"]) == ("pending", "web")
    with pytest.raises(Forbidden, match="Only an admin"):
        world.site.approve(request)
    world.site.approve(request, by="admin")
    world.settle()
    assert (four.working, world.row()["phase"]) == (set(), "ended")


def test_owners_are_reminded_once_a_week_and_once_a_day_before(world, four, clock, at):
    world.do(pool(count=1, ends=clock.day(30)))
    for day, reminders in ((22, 0), (23.5, 1), (24, 1), (29.5, 2), (29.9, 2)):
        at(day)
        assert len(world.events("pool.ending")) == reminders
    assert world.events("pool.ending")[0].tenant.name == "blue"


def test_a_pending_renewal_keeps_the_nodes_that_nobody_has_booked_for_the_grace(world, four, clock, at):
    world.do({"kind": "target", "name": "toy", "grace_hours": 48}, pool(count=2, ends=clock.day(10)))
    request = renew(world)
    with pytest.raises(Conflict, match="pending already"):
        renew(world)
    assert world.row()["ends"] == clock.day(10)
    world.do(pool("db", "red", nodes="n2", starts=clock.day(11)))
    at(10.5)
    assert (four.pool("blue/web"), world.row()["phase"]) == (["n1"], "grace")
    at(12)
    assert (four.pool("blue/web"), world.row()["phase"]) == ([], "ended")
    actions.refresh(request, actor=request.requester)
    world.site.approve(request)
    world.settle()
    assert (four.pool("blue/web"), world.row()["phase"]) == (["n1", "n3"], "running")


def test_a_rejected_renewal_ends_the_grace(world, four, clock, at):
    world.do(pool(count=1, ends=clock.day(1)))
    request = renew(world)
    at(1.1)
    actions.reject(request, "No.", actor=world.site.user("approver"))
    world.settle()
    assert four.pool("blue/web") == []


def test_a_renewal_is_as_long_as_the_last_term_and_reopens_overdue_nodes(world, four, clock, at):
    world.do(pool(count=1, starts=clock.day(1), ends=clock.day(11)))
    at(5)
    reply = world.site.api("blue-dev").post(f"/api/v1/pools/{world.row()['id']}/renew/")
    world.site.approve(Request.objects.get(pk=reply.json()["request"]))
    assert world.row()["ends"] == clock.day(21)
    four.working.add("n1")
    at(22)
    world.site.approve(renew(world))
    world.settle()
    assert (world.row()["ends"], four.open_to("n1"), Claim.objects.count()) == (clock.day(32), "blue/web", 1)


def test_a_lease_cannot_run_into_a_booking(world, four, clock):
    world.do(
        pool(count=2, ends=clock.day(10)), pool("db", "red", count=1, include="n4", starts=clock.day(15))
    )
    world.do(pool("ml", "red", nodes="n2", starts=clock.day(15)))
    text = world.refusal(pool(ends=clock.day(20)), by="blue-dev")
    assert f"booked n2 from {clock.stamp(15)}" in text
    assert "red" not in text
    world.do(pool(ends=clock.day(20), exclude="n2"))
    assert world.nodes() == ["n1", "n3"]


def test_a_quota_holds_at_every_moment(world, four, clock):
    world.do({"kind": "tenant", "name": "blue", "quota": {"nodes": 2}}, pool(count=2, ends=clock.day(10)))
    world.do(pool("next", count=2, starts=clock.day(10), ends=clock.day(20)))
    late = pool("more", count=1, starts=clock.day(19))
    assert f"From {clock.stamp(19)}, blue would hold 3 nodes" in world.refusal(late)
    assert "quota is 2" in world.refusal(pool(ends=clock.day(11), exclude="n[1-2]"))
    world.do({"kind": "tenant", "name": "blue", "quota": {"nodes": 1}})
    assert "quota is 1" in world.refusal(pool("next", ends=clock.day(21)))  # no larger, but for longer
    world.do(pool("next", ends=clock.day(19)))


def test_disruptive_writes_wait_for_the_change_window(world, four, clock, at, monkeypatch):
    opens = datetime.fromisoformat(clock.day(2))
    world.do({"kind": "target", "name": "toy", "change_windows": [f"{opens:%a %H:%M}-{opens:%H:%M} UTC"]})
    world.do(pool(count=2))
    assert four.pool("blue/web") == ["n1", "n2"]  # adding disturbs nobody
    world.do(pool(count=1))
    monkeypatch.setattr(types.resource_types["toy-machine"], "disruptive", lambda edit: edit.key == "n4")
    world.do(pool("db", "red", nodes="n4"))
    assert (four.pool("blue/web"), four.pool("red/db")) == (["n1", "n2"], [])
    assert f"change window of toy, at {clock.stamp(2)}" in world.site.reasons()
    at(2)
    assert (four.pool("blue/web"), four.pool("red/db")) == (["n1"], ["n4"])


@pytest.mark.parametrize(
    ("window", "now", "opens"),
    [
        ("Mon-Fri 22:00-06:00 UTC", "2027-01-02 05:59", None),  # Friday night runs into Saturday
        ("Mon-Fri 22:00-06:00 UTC", "2027-01-02 06:00", "2027-01-04 22:00"),
        ("fri - monday  9:00 \N{EN DASH} 24:00", "2027-01-05 00:00", "2027-01-08 09:00"),
        ("Sat, Sun 08:00-12:00 Europe/Zurich", "2027-03-27 12:00", "2027-03-28 06:00"),  # summer time begins
        ("00:00-24:00", "2027-01-05 00:00", None),
    ],
)
def test_when_a_window_opens(window, now, opens):
    def moment(text):
        return text and datetime.fromisoformat(text).replace(tzinfo=UTC)

    assert windows.next_opening(Target(spec={"change_windows": [window]}), moment(now)) == moment(opens)


def test_a_window_that_cannot_be_read_names_the_cause(world, four):
    for window, words in [
        ("Funday 1:00-2:00", "'funday' is not a day"),
        ("25:00-26:00", "Hours run"),
        ("1:00-2:00 Mars/Olympus", "not a time zone"),
        ("at night", "Write a window as in"),
    ]:
        assert words in world.refusal({"kind": "target", "name": "toy", "change_windows": [window]})


@given(
    st.lists(st.sampled_from([*windows.DAY_NUMBERS, "-", ",", " ", " 24:00", "9:30", "-1:00", " UTC", "é"]))
)
def test_any_text_is_a_window_that_opens_or_is_refused(parts):
    try:
        window = windows.parse("".join(parts))
    except ValueError:
        return
    assert all(span.starts < span.ends for span in window.spans(datetime(2027, 1, 1, tzinfo=UTC)))
    assert window.days
