import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals import drift
from core.errors import Conflict, Forbidden, Invalid
from core.models import Event, Record
from nodes.models import Claim, Node
from sync import actions, foreground, locks, outcomes, reconciler, types
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource, WorkerLock
from sync.ordering import Order
from sync.types import Observed
from tests.fixtures.toy import DOWN, System, pool

IN_AN_HOUR = timezone.now() + timedelta(hours=1)


def test_a_pool_goes_live_in_dependency_order_and_is_removed_in_reverse(site, toy):
    site.make_live(pool(nodes="n[1-2]"), by="blue-dev")
    assert toy.writes[0] == ("create", "web")
    assert toy.machine("n1").fields == {"theirs": "kept", "pool": "blue/web", "group": "id-1"}

    site.make_live(pool(remove=True))
    assert toy.writes[-1] == ("delete", "web")
    assert toy.machine("n1") == Observed({"theirs": "kept"}, remote_id="n1")
    assert not Record.objects.filter(kind="pool").exists()
    assert list(Resource.objects.values_list("type", flat=True)) == ["connection"]
    assert set(Claim.objects.values_list("state", flat=True)) == {"ended"}


def test_nothing_is_written_before_approval_or_when_all_matches(site, toy):
    request = site.file(pool(count=2), by="blue-dev")
    site.sync()
    assert toy.writes == []
    site.until(site.approve(request))
    writes, events = len(toy.writes), Event.objects.count()
    site.sync()
    assert (len(toy.writes), Event.objects.count()) == (writes, events)


def test_every_write_is_in_the_audit_trail_under_its_request(site, toy):
    request = site.make_live(pool(count=3))
    events = Event.objects.filter(request_id=request.pk).order_by("pk")
    assert [key for event in events for key in event.detail.get("keys", [])] == ["web", "n1", "n2", "n3"]
    assert [event.action for event in events if event.action.startswith("request")] == [
        "request.filed",
        "request.approved",
        "request.live",
    ]


def test_a_field_that_was_there_before_us_is_put_back(site, toy):
    toy.machine("n1").fields["pool"] = "by-hand"
    site.make_live(pool(nodes="n1"))
    site.make_live(pool(remove=True))
    assert toy.machine("n1").fields["pool"] == "by-hand"


def test_drift_is_shown_and_repaired(site, toy):
    site.make_live(pool(nodes="n[1-2]"))
    del toy.machine("n1").fields["pool"]
    toy.objects["toy-group"]["web"].fields["member:n7"] = True
    site.sync()
    assert toy.pool("blue/web") == ["n1", "n2"]
    assert "member:n7" not in toy.objects["toy-group"]["web"].fields
    assert Resource.objects.get(key="n1").drift["fields"] == {"pool": ["blue/web", None]}


def test_drift_can_be_accepted_as_a_request(site, toy):
    site.make_live({"kind": "target", "name": "toy", "repair_drift": False}, pool(nodes="n[1-2]"))
    del toy.objects["toy-group"]["web"].fields["member:n2"]
    site.sync()
    record = site.record("pool", "blue/web")
    assert site.status(record) == "drifted"
    site.until(site.approve(drift.accept(record, actor=site.user("blue-dev"))))
    assert toy.pool("blue/web") == ["n1"]


def test_a_fight_over_a_field_is_reported_and_not_fought_for_ever(site, toy):
    request = site.make_live(pool(nodes="n1"))
    for _ in range(8):
        toy.machine("n1").fields["pool"] = "theirs"
        site.sync()
    assert toy.writes.count(("update", "n1")) == 1 + 5
    assert site.status(request) == "failed"
    assert "keeps changing pool" in site.reasons()
    actions.retry(site.record("pool", "blue/web"), actor=site.user("admin"))
    site.until(request)


def test_an_unmarked_object_is_a_conflict_until_an_admin_adopts_it(site, toy):
    toy.objects["toy-group"]["web"] = Observed({"member:n1": True})
    request = site.apply(pool(nodes="n1"))
    site.until(request, "failed")
    assert toy.writes == []
    with pytest.raises(Invalid, match="Only an admin"):
        site.file(pool(adopt=True), by="blue-lead")
    site.make_live(pool(adopt=True))
    assert toy.objects["toy-group"]["web"].owner


def test_removing_a_pool_leaves_an_object_that_was_never_ours(site, toy):
    toy.objects["toy-group"]["web"] = Observed({"member:n1": True}, owner="another-installation")
    site.until(site.apply(pool(nodes="n1")), "failed")
    site.make_live(pool(remove=True))
    assert toy.writes == []


@pytest.mark.parametrize("stop", ["freeze", "pool", "tenant", "target", "node"])
def test_holds_and_the_freeze_stop_writes_at_once(site, toy, stop):
    request = site.make_live(pool(nodes="n1"))
    approver = site.user("approver")
    subjects = {"pool": "blue/web", "tenant": "blue", "target": "toy"}
    if stop == "freeze":
        actions.freeze("Incident", actor=approver)
    else:
        subject = Node.objects.get(name="n1") if stop == "node" else site.record(stop, subjects[stop])
        hold = actions.hold(subject, "Incident", IN_AN_HOUR, actor=approver)
    del toy.machine("n1").fields["pool"]
    site.sync()
    assert (toy.pool("blue/web"), site.status(request)) == ([], "drifted")
    assert "Incident" in site.reasons()
    actions.freeze("", actor=approver) if stop == "freeze" else actions.lift(hold, actor=approver)
    site.until(request)


def test_an_observe_only_target_is_never_written(site, toy):
    request = site.apply({"kind": "target", "name": "toy", "observe_only": True}, pool(count=1))
    site.sync()
    assert (toy.writes, site.status(request)) == ([], "waiting")
    assert "observe-only" in site.notes(request)


def test_stop_managing_removes_our_mark_and_nothing_else(site, toy):
    site.make_live(pool(nodes="n1"))
    actions.stop_managing(site.record("target", "toy"), actor=site.user("admin"))
    site.until(lambda: not Record.objects.exclude(kind="tenant").exists())
    assert toy.pool("blue/web") == ["n1"]
    assert toy.objects["toy-group"]["web"].fields == {"member:n1": True}
    assert (toy.machine("n1").owner, toy.objects["toy-group"]["web"].owner) == (None, None)


def test_a_dead_target_can_be_let_go(site, toy):
    site.make_live(pool(nodes="n1"))
    toy.fault = DOWN
    actions.stop_managing(site.record("target", "toy"), actor=site.user("admin"))
    site.until(lambda: not Record.objects.exclude(kind="tenant").exists())


def test_a_node_changes_hands_only_after_the_target_shows_it_gone(site, toy):
    site.make_live(pool(nodes="n[1-2]", drain=True))
    move = site.apply(pool("db", "red", nodes="n2"), pool(nodes="n1"))
    site.until(move, "waiting")
    assert toy.pool("blue/web") == ["n1", "n2"]
    step = Resource.objects.get(type="step")
    with pytest.raises(Forbidden):
        actions.confirm_step(step, actor=site.user("blue-lead"))
    actions.confirm_step(step, actor=site.user("approver"))
    with pytest.raises(Conflict):
        actions.confirm_step(step, actor=site.user("approver"))
    site.until(move)
    assert (toy.pool("blue/web"), toy.pool("red/db")) == (["n1"], ["n2"])


def test_a_failing_target_is_named_and_delays_no_other(site, toy, toy_systems):
    other = toy_systems["other"] = System()
    site.make_live({"kind": "target", "name": "other", "type": "toy", "offer": "all"})
    toy.fault = DOWN
    request = site.apply(pool(count=1))
    site.make_live(pool("db", target="other", count=1))
    assert other.pool("blue/db") == ["n1"]
    assert "Nothing answers" in site.reasons()
    toy.fault = None
    site.until(request)


def test_a_refusal_is_not_sent_again_and_spares_other_objects(site, toy):
    tries = []

    def refuse(edit):
        if edit.key == "n1":
            tries.append(edit)
            raise TargetError(Cause.REFUSED, "The webhook said no.")

    toy.on_write = refuse
    request = site.apply(pool(nodes="n[1-2]"))
    site.sync()
    site.sync()
    assert (len(tries), toy.pool("blue/web"), site.status(request)) == (1, ["n2"], "failed")


def test_a_write_whose_reply_is_lost_is_not_mistaken_for_what_was_there_before(site, toy, monkeypatch):
    machine = types.resource_types["toy-machine"]
    write = machine.write

    def write_and_die(session, edit):
        write(session, edit)
        raise KeyboardInterrupt

    monkeypatch.setattr(machine, "write", write_and_die)
    request = site.apply(pool(nodes="n1"))
    with pytest.raises(KeyboardInterrupt):
        foreground.work_on_what_is_due()
    monkeypatch.setattr(machine, "write", write)
    site.until(request)
    assert Event.objects.filter(action="resource.written", detail__keys=["n1"]).count() == 1
    site.make_live(pool(remove=True))
    assert toy.machine("n1").fields == {"theirs": "kept"}


def test_a_worker_that_lost_its_lock_stops_within_one_batch(site, toy, monkeypatch):
    machine = types.resource_types["toy-machine"]
    monkeypatch.setattr(machine, "batch", 2)
    write_all = machine.write_all

    def overtaken(session, edits):
        WorkerLock.objects.update(holder="another", until=timezone.now())
        return write_all(session, edits)

    monkeypatch.setattr(machine, "write_all", overtaken)
    site.apply(pool(count=6))
    with pytest.raises(locks.LockLost):
        reconciler.reconcile(site.record("target", "toy").pk)
    assert len(toy.pool("blue/web")) == 2


def test_a_fresh_approval_overtakes_a_long_job(site, toy, monkeypatch):
    machine = types.resource_types["toy-machine"]
    monkeypatch.setattr(machine, "batch", 1)
    write_all, late = machine.write_all, []

    def approve_meanwhile(session, edits):
        if not late:
            late.append(site.apply(pool("db", "red", nodes="n8")))
        return write_all(session, edits)

    monkeypatch.setattr(machine, "write_all", approve_meanwhile)
    site.make_live(pool(nodes="n[1-4]"))
    assert [key for _, key in toy.writes] == ["web", "n1", "db", "n8", "n2", "n3", "n4"]


def test_a_different_system_behind_a_target_is_noticed_before_any_write(site, toy):
    toy.identity = "second"
    request = site.apply(pool(count=1))
    site.until(request, "failed")
    assert toy.writes == []
    actions.accept_identity(site.record("target", "toy"), actor=site.user("admin"))
    site.until(request)


def test_a_wait_past_its_deadline_is_a_failure(site, toy):
    del toy.objects["toy-machine"]["n1"]
    request = site.apply(pool(nodes="n1"))
    site.until(request, "waiting")
    Resource.objects.filter(key="n1").update(since=timezone.now() - timedelta(hours=1), due_at=timezone.now())
    site.until(request, "failed")
    assert "Overdue" in site.reasons()


def test_a_batch_that_mostly_fails_stops_the_pass_and_starves_nobody(site, toy, monkeypatch):
    monkeypatch.setattr(types.resource_types["toy-machine"], "batch", 5)
    monkeypatch.setattr(outcomes, "LOOK_EVERY", 1.5)
    tries = []

    def fail(edit):
        tries.append(edit.key)
        if edit.key in ("n1", "n2", "n3", "n4", "n5"):
            raise TargetError(Cause.SERVER, "Internal error.")

    toy.on_write = fail
    site.apply(pool(count=8))
    site.until(lambda: toy.pool("blue/web") == ["n6", "n7", "n8"])
    assert tries.index("n6") > 10  # the first five were tried again before its turn came


def test_a_blocker_that_clears_while_we_look_does_not_leave_its_dependants_asleep(site, toy, monkeypatch):
    blockers = Order.blockers

    def out_of_date(order, wave):
        monkeypatch.setattr(Order, "blockers", blockers)
        return {resource.pk: Resource(ref="settled-meanwhile", type="toy-group") for resource in wave}, {}

    request = site.apply(pool(nodes="n1"))
    monkeypatch.setattr(Order, "blockers", out_of_date)
    foreground.work_on_what_is_due()
    assert site.status(request) == "live"


def test_a_machine_that_keeps_registering_again_is_always_put_back(site, toy):
    site.make_live(pool(nodes="n1"))
    for life in range(8):
        toy.objects["toy-machine"]["n1"] = Observed(remote_id=f"life-{life}")
        site.sync()
        assert toy.pool("blue/web") == ["n1"]


def test_a_pass_with_nothing_to_change_reads_all_its_types_at_once(site, toy):
    site.make_live(pool(count=2))
    both = threading.Barrier(2, timeout=30)
    calls = iter([lambda: None, both.wait, both.wait])  # the first call checks the target's identity
    toy.call = lambda: next(calls)()

    reconciler.reconcile(site.record("target", "toy").pk, full=True)

    assert not both.broken
    assert next(calls, None) is None
    assert site.status(site.record("pool", "blue/web")) == "live"


def test_what_was_read_ahead_is_read_again_after_a_write(site, toy):
    site.make_live(pool(nodes="n1"))
    del toy.objects["toy-group"]["web"].fields["member:n1"]
    toy.on_write = lambda edit: edit.key == "web" and toy.machine("n1").fields.pop("pool")

    reconciler.reconcile(site.record("target", "toy").pk, full=True)

    assert toy.pool("blue/web") == ["n1"]


def test_discovery_waits_as_long_as_the_target_asks(site, toy):
    toy.fault = TargetError(Cause.BUSY, "Too many requests.", retry_after=300)
    site.sync()
    target = site.record("target", "toy")
    assert target.survey_due_at - target.surveyed_at == timedelta(seconds=300)
