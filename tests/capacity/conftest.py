"""Toy targets that drain and park as the real platforms do."""

import pytest
from django.utils import timezone

from core.errors import Invalid, explain
from core.models import Event
from core.wants import Want
from nodes.models import Claim
from nodes.platforms import Members, platform
from sync import foreground, types
from sync.models import Resource, Status
from sync.types import Observed, ResourceType, Sort
from tests.fixtures.toy import System
from tests.snapshots import build_once


class Work(ResourceType):
    """Waits while work runs on a machine, and reports when it has been seen idle."""

    name, sort = "toy-idle", Sort.PROOF

    def read(self, session, resources):
        session.client.call()
        found = {}
        for one in resources:
            name = one.key.partition("#")[0]
            if session.client.machine(name).fields.get("evict"):
                session.client.working.discard(name)
            busy = name in session.client.working
            found[one.key] = Observed(
                waiting=f"Work runs on {name}." if busy else "", facts={"idle": not busy}
            )
        return found


class Fleet(System):
    def __init__(self, size=0):
        super().__init__(size)
        self.working = set()

    def open_to(self, name):
        """Whose new work may land on a machine: a pool's, anyone's, or nobody's."""
        fields = self.machine(name).fields
        if fields.get("closed") or fields.get("parked") or not self.hardware[name].get("healthy", True):
            return None
        return fields.get("pool", "anyone")


def _render(pool, members):
    facts = dict(Resource.objects.filter(type="toy-idle", facts__idle=True).values_list("key", "facts"))
    for member in members.held + members.releasing:
        fields, check = {"pool": pool.key}, f"{member.name}#{member.claim_id}"
        if member.state == Claim.State.RELEASING and not member.drain:
            continue
        if member.drain:
            fields |= {"closed": True} | ({"evict": True} if member.evict else {})
        machine = Want(pool.target_id, "toy-machine", member.name, fields, nodes=[member.node_id])
        if member.drain:
            yield Want(pool.target_id, "toy-idle", check, after=[machine.ref])
        if not (member.drain and check in facts):
            yield machine


def _park(target, nodes):
    for node in nodes:
        yield (parked := Want(target.pk, "toy-machine", node.name, {"parked": True}, nodes=[node.node_id]))
        if node.leaving:
            yield Want(target.pk, "toy-idle", f"{node.name}#", after=[parked.ref], nodes=[node.node_id])


class World:
    def __init__(self, site, systems):
        self.site, self.systems = site, systems

    def connect(self, name="toy", **spec):
        """Add the target's machines with `self[name].add(...)` before calling this."""
        self.site.make_live({"kind": "target", "name": name, "type": "toy", "offer": "all", **spec})

    def __getitem__(self, name):
        return self.systems.setdefault(name, Fleet())

    def settle(self):
        """Run all work that is due now, without waiting for checks scheduled for later."""
        for _ in range(50):
            before = self._state()
            Resource.objects.exclude(status=Status.LIVE).update(due_at=timezone.now())
            foreground.work_on_what_is_due()
            self.site._assert_no_fault()
            if self._state() == before:
                return
        raise AssertionError("It never settles.")

    def _state(self):
        resources = Resource.objects.order_by("pk").values_list("pk", "generation", "status", "message")
        return list(resources), list(Claim.objects.order_by("pk").values_list("pk", "state"))

    def do(self, *specs, by="admin"):
        request = self.site.apply(*specs, by=by)
        self.settle()
        return request

    def survey(self):
        self.site.sync()
        self.settle()

    def nodes(self, key="blue/web"):
        return sorted(Members(self.site.record("pool", key)).wanted)

    def row(self, key="blue/web"):
        return self.site.api("admin").get(f"/api/v1/pools/{self.site.record('pool', key).pk}/").json()

    def refusal(self, *specs, by="admin"):
        with pytest.raises(Invalid) as raised:
            self.site.file(*specs, by=by)
        return explain(raised.value)

    def events(self, action):
        return list(Event.objects.filter(action=action).order_by("pk"))


@pytest.fixture
def world(site, toy_systems, monkeypatch):
    """The tenants blue and red, and no target yet."""
    toy = platform("toy")
    monkeypatch.setattr(toy, "render_pool", _render)
    monkeypatch.setattr(toy, "park", _park)
    monkeypatch.setattr(toy, "busy", lambda pool: toy_systems[pool.target.name].working)
    monkeypatch.setitem(types.resource_types, Work.name, Work())
    monkeypatch.setattr("sync.reconciler.LINGER", 0)
    site.add_tenants()
    return World(site, toy_systems)


@pytest.fixture
def four(world):
    """The target `toy`, with n1 to n4."""
    world["toy"].add("n1", "n2", "n3", "n4")
    build_once("four", world.connect)
    return world["toy"]


@pytest.fixture
def two_platforms(world):
    """Four machines that run on `hpc` as x1 to x4, and that `kube` knows as w1 to w4."""
    for number in range(1, 5):
        world["hpc"].add(f"x{number}", uuid=f"machine-{number}")
        world["kube"].add(f"w{number}", uuid=f"machine-{number}", healthy=False)
    build_once("two platforms", lambda: [world.connect(name) for name in ("hpc", "kube")])
    return world["hpc"], world["kube"]
