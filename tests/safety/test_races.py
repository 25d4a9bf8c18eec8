"""Things that happen at the worst moment, staged on the platform in memory."""

from contextlib import suppress
from dataclasses import replace

import pytest
from django.utils import timezone

from core.errors import Invalid
from core.kinds import kinds
from core.models import Event, Record
from nodes import inventory
from sync import actions, locks, reconciler, survey, types
from sync.models import Resource, Target, WorkerLock
from sync.types import Observed
from tests.fixtures.toy import also_render, pool

pytestmark = pytest.mark.slow


def interrupt(monkeypatch, type_name, method, interruption):
    """Run `interruption` just before the next call of a resource type's method."""
    type = types.resource_types[type_name]
    original = getattr(type, method)

    def interrupted(*arguments):
        monkeypatch.setattr(type, method, original)
        interruption()
        return original(*arguments)

    monkeypatch.setattr(type, method, interrupted)


def pause_worker(site, monkeypatch, type_name, method, meanwhile):
    """A worker sleeps past its lease just before a call, and then carries on."""

    def overtake():
        WorkerLock.objects.update(holder="", until=timezone.now())
        meanwhile()

    interrupt(monkeypatch, type_name, method, overtake)
    with pytest.raises(locks.LockLost):
        reconciler.reconcile(site.record("target", "toy").pk)
    site.until(lambda: not Resource.objects.exclude(status="live").exists(), seconds=10)


def assert_untouched(toy):
    assert toy.objects["toy-group"] == {}
    for name, machine in toy.objects["toy-machine"].items():
        assert machine == Observed({"theirs": "kept"}, remote_id=name)


@pytest.mark.parametrize("type_name", ["toy-group", "toy-machine"])
def test_a_paused_worker_that_writes_for_a_removed_pool_leaves_no_orphan(site, toy, monkeypatch, type_name):
    site.apply(pool(nodes="n1"))
    pause_worker(site, monkeypatch, type_name, "write_all", lambda: site.make_live(pool(remove=True)))
    site.sync()
    assert_untouched(toy)


def test_a_paused_worker_does_not_delete_what_was_let_go_meanwhile(site, toy, monkeypatch):
    def let_go():
        site.until(request)
        actions.stop_managing(site.record("pool", "blue/web"), actor=site.user("admin"))
        site.until(lambda: not Record.objects.filter(kind="pool").exists())

    request = site.apply(pool(nodes="n1"))
    pause_worker(site, monkeypatch, "toy-group", "write_all", let_go)
    assert toy.objects["toy-group"]["web"].fields == {"member:n1": True}
    assert toy.objects["toy-group"]["web"].owner is None


def test_a_paused_worker_does_not_take_our_fields_for_what_was_there_before(site, toy, monkeypatch):
    request = site.apply(pool(nodes="n1"))
    pause_worker(site, monkeypatch, "toy-machine", "read", lambda: site.until(request))
    site.make_live(pool(remove=True))
    assert_untouched(toy)


def test_editing_a_target_during_a_pass_leaves_nothing_behind(site, toy, monkeypatch):
    site.make_live(pool("db", nodes="n[5-6]"))
    site.apply(pool(nodes="n[1-2]"), pool("db", nodes="n[5-7]"))
    edit = {"kind": "target", "name": "toy", "interval": 20}
    interrupt(monkeypatch, "toy-group", "read", lambda: site.apply(edit))
    site.until(site.record("pool", "blue/web"))
    site.make_live(pool(remove=True), pool("db", remove=True))
    assert_untouched(toy)


def test_a_name_that_is_taken_while_a_pool_waits_for_its_nodes_is_not_shared(site, toy):
    site.make_live(pool("old", nodes="n[1-2]", drain=True))
    site.apply(pool("old", nodes="n2"), pool("web", "red", nodes="n1"))
    site.make_live(pool("web", nodes="n5"))
    actions.confirm_step(Resource.objects.get(type="step"), actor=site.user("approver"))
    site.until(site.record("pool", "red/web"), "failed", seconds=10)
    assert "is taken" in site.reasons()
    assert toy.objects["toy-group"]["web"].fields == {"member:n5": True}

    site.make_live(pool("web", "red", remove=True))
    assert toy.pool("blue/web") == ["n5"]


def test_a_tenant_cannot_name_its_way_into_an_object_of_the_site(site, toy):
    site.make_live({"kind": "pool", "name": "web", "target": "toy", "nodes": "n1"})
    with pytest.raises(Invalid, match="is taken"):
        site.file(pool(nodes="n2"), by="blue-dev")


def test_an_adopted_pool_does_not_let_its_members_adopt_more(site, toy, monkeypatch):
    def group_by_size(record):
        yield types.Want(record.target_id, "toy-group", f"size-{record.spec['count']}", adopt=True)

    monkeypatch.setattr(kinds["pool"], "render", group_by_size)
    monkeypatch.setattr(kinds["pool"], "renders_removed", False)
    toy.objects["toy-group"] |= {"size-1": Observed(), "size-2": Observed()}
    site.make_live(pool(count=1, adopt=True))
    request = site.apply(pool(count=2), by="blue-dev")
    site.until(lambda: site.status(request) in ("live", "failed"))
    assert toy.objects["toy-group"]["size-2"].owner is None


def test_a_field_that_is_reverted_as_soon_as_it_is_written_is_not_fought_over_for_ever(
    site, toy, monkeypatch
):
    machine = types.resource_types["toy-machine"]
    write = machine.write

    def write_and_revert(session, edit):
        write(session, edit)
        del toy.machine(edit.key).fields["pool"]

    monkeypatch.setattr(machine, "write", write_and_revert)
    request = site.apply(pool(nodes="n1"))
    for _ in range(12):
        site.sync()
    assert toy.writes.count(("update", "n1")) < 10
    assert site.status(request) == "failed"
    assert "does not show pool" in site.reasons()


@pytest.mark.parametrize("kept", [0, 1])
def test_a_listing_that_leaves_objects_out_ends_no_claim(site, toy, monkeypatch, kept):
    site.make_live(pool(nodes="n[1-3]"))
    machine = types.resource_types["toy-machine"]
    read = machine.read
    monkeypatch.setattr(
        machine, "read", lambda session, some: read(session, some[:kept] if some[1:] else some)
    )
    monkeypatch.setattr(machine, "write", lambda session, edit: pytest.fail("It wrote on a partial view."))
    removal = site.apply(pool(remove=True))
    for _ in range(3):
        site.sync()
    assert site.status(removal) == "waiting"
    assert Resource.objects.filter(type="toy-machine").count() == 3
    assert not Event.objects.filter(action="resource.drifted").exists()


def test_a_crash_between_discovery_and_rendering_loses_no_news(site, toy, monkeypatch):
    def label_by_rack(record):
        for sighting in record.target.sightings.filter(name="n1"):
            yield types.Want(record.target_id, "toy-machine", "n1", {"rack": sighting.node.rack})

    def take_in_and_die(*arguments):
        take_in(*arguments)
        raise KeyboardInterrupt

    also_render(monkeypatch, label_by_rack)
    site.make_live(pool(nodes="n1"))
    toy.hardware["n1"]["rack"], take_in = "r7", inventory.take_in
    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(inventory, "take_in", take_in_and_die)
        survey.survey(Target.objects.get().pk)
    site.sync()
    assert toy.machine("n1").fields["rack"] == "r7"


def test_a_write_that_goes_in_many_parts_is_not_taken_for_a_fight(site, toy, monkeypatch):
    group = types.resource_types["toy-group"]
    write = group.write

    def write_one_field(session, edit):
        write(session, replace(edit, changes=dict([*edit.changes.items()][:1])))

    monkeypatch.setattr(group, "write", write_one_field)
    toy.add(*(f"m{number}" for number in range(4)))
    site.sync()
    site.until(site.apply(pool(count=12)), seconds=30)
    assert len(toy.objects["toy-group"]["web"].fields) == 12


def test_a_write_that_waited_for_a_step_is_in_the_trail_of_the_request_that_asked_for_it(site, toy):
    site.make_live(pool(nodes="n[1-2]", drain=True))
    shrink = site.apply(pool(nodes="n1"))
    site.until(Resource.objects.filter(type="step", since__isnull=False).exists)
    actions.confirm_step(Resource.objects.get(type="step"), actor=site.user("approver"))
    site.until(shrink)
    assert Event.objects.get(action="resource.written", detail__keys=["n2"]).request_id == shrink.pk
