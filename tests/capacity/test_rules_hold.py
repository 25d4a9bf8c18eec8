"""The design's invariants hold under random requests, approvals, races and clock jumps."""

import copy
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from types import NoneType

import pytest
from django.conf import settings as site_settings
from django.db import connection, transaction
from django.utils import timezone
from hypothesis import HealthCheck, Phase, example, given, note, settings
from hypothesis import strategies as st

from approvals import actions
from approvals.models import Request
from capacity import leases, stuck
from capacity.models import Move
from core.errors import Conflict, Invalid
from nodes import claims
from nodes.models import Claim, Pool
from sync.models import WorkerLock
from tests.fixtures.toy import pool

pytestmark = pytest.mark.slow
QUOTA = 3
PREFIXES = {"hpc": "x", "kube": "w"}
POOLS = {"blue/a": "hpc", "blue/b": "kube", "red/c": "hpc", "red/d": "kube"}
KEYS, NUMBERS, DAYS = st.sampled_from(list(POOLS)), st.integers(1, 4), st.none() | st.integers(1, 6)
ASKING = st.tuples(
    st.just("ask"),
    KEYS,
    st.integers(0, 3) | st.sets(NUMBERS, min_size=1, max_size=3),
    st.sampled_from([None, None, 1, 3]),
    DAYS,
    st.sampled_from([True, True, False]),
)
ACTS = st.one_of(
    ASKING,
    ASKING.map(tuple),  # twice as likely as the rest
    st.tuples(st.just("decide"), st.booleans()),
    st.tuples(st.just("jump"), st.sampled_from([1, 1, 2, 5, -2])),
    st.tuples(st.sampled_from(["remove", "renew", "evict"]), KEYS),
    st.tuples(st.just("toggle_work"), NUMBERS),
    st.tuples(st.sampled_from(["install", "install", "turn_back"])),
)
# So that even a short run has a refused quota, a late move, an eviction and a turn back.
EVENTFUL = [
    ("ask", "blue/a", 3, None, 2, True),
    ("ask", "blue/b", 1, 1, 2, True),
    ("ask", "red/d", {1, 2}, 3, None, True),
    ("toggle_work", 1),
    ("jump", 5),
    ("install",),
    ("evict", "blue/a"),
    ("turn_back",),
    ("renew", "blue/a"),
    ("decide", True),
]


class Story:
    def __init__(self, world, clock):
        self.world, self.site, self.clock, self.today = world, world.site, clock, 0
        self.admin = self.site.user("admin")
        self.clock_went_back = False

    def machines(self, number):
        return [(self.world[target], f"{prefix}{number}") for target, prefix in PREFIXES.items()]

    def spec(self, key, **fields):
        tenant, name = key.split("/")
        return pool(name, tenant, **fields) | {"target": POOLS[key]}

    def ask(self, key, size, starts, days, at_once):
        names = (
            [] if isinstance(size, int) else [f"{PREFIXES[POOLS[key]]}{number}" for number in sorted(size)]
        )
        fields = {"nodes": names} if names else {"count": size}
        fields["starts"] = starts and self.clock.day(self.today + starts)
        fields["ends"] = days and self.clock.day(self.today + (starts or 0) + days)
        (self.site.apply if at_once else self.site.file)(self.spec(key, **fields))

    def decide(self, yes):
        if request := Request.objects.filter(state="pending").order_by("pk").first():
            if yes:
                self.site.approve(request)
            else:
                actions.reject(request, "No.", actor=self.admin)

    def jump(self, days):
        self.today += days
        self.clock_went_back |= days < 0  # after that, two started spans may overlap
        self.clock.go_to(self.today)
        WorkerLock.objects.all().delete()  # no worker is running

    def remove(self, key):
        self.site.apply(self.spec(key, remove=True))

    def renew(self, key):
        for found in Pool.objects.filter(key=key):
            leases.renew(found, actor=self.admin)

    def evict(self, key):
        tenant, name = key.split("/")
        self.site.approve(self.site.file({"kind": "eviction", "tenant": tenant, "name": name}), by="admin")

    def toggle_work(self, number):
        for system, name in self.machines(number):
            if name in system.working:
                system.working.remove(name)
            elif system.open_to(name):
                system.working.add(name)

    def install(self):
        for move in Move.objects.filter(stage="provisioning"):
            for system, name in self.machines(move.node.name[1:]):
                assert name not in system.working or system is self.world[move.pool.target.name]
                system.hardware[name]["healthy"] = system is self.world[move.pool.target.name]
            self.world.survey()
            with suppress(Conflict):
                stuck.confirm([move.pk], actor=self.admin)

    def turn_back(self):
        ids = Move.objects.filter(stage__in=Move.OPEN).values_list("pk", flat=True)
        self.site.approve(stuck.turn_back(list(ids[:1]), actor=self.admin))

    def check_targets(self, edit=None):
        """Also checked before each write, from a thread that has no database access."""
        for number in range(1, 5):
            users = [user for system, name in self.machines(number) if (user := system.open_to(name))]
            assert len(users) < 2, f"machine {number} is open to {users}"
            assert all(
                system.machine(name).fields["theirs"] == "kept" for system, name in self.machines(number)
            )

    def check_records(self):
        now = timezone.now()
        wanted = list(Claim.objects.filter(state__in=Claim.WANTED).select_related("pool", "node"))
        for moment in (now + timedelta(days=days) for days in range(12)):
            running = [c for c in wanted if _covers(c.pool, moment)]
            assert len({claim.node_id for claim in running}) == len(running)
            assert self.clock_went_back or sum(claim.tenant_name == "blue" for claim in running) <= QUOTA
        for found in Pool.objects.filter(removed=False):
            size = sum(claim.pool == found for claim in wanted)
            if now >= found.until and not leases.pending_renewal(found):
                assert (size, found.expired) == (0, True)
            elif now < found.until and not found.expired and not self.world.events("pool.displaced"):
                assert size == found.spec.get("count", size)
            assert found.started or not self.world[found.target.name].pool(found.key)
            assert found.started or found.expired or now < found.starts
        shown = {(key, name[1:]) for key, target in POOLS.items() for name in self.world[target].pool(key)}
        holding = Claim.objects.filter(state__in=Claim.OCCUPYING).values_list("pool__key", "node__name")
        assert shown == {(key, name[1:]) for key, name in holding}
        for key, number in shown:
            assert self.world[POOLS[key]].hardware[PREFIXES[POOLS[key]] + number].get("healthy", True)

    def run(self, acts):
        for name, *arguments in acts:
            with suppress(Invalid, Conflict):
                getattr(self, name)(*arguments)
            working = {name for target in PREFIXES for name in self.world[target].working}
            evicted = {
                name[1:] for name in Claim.objects.filter(evict=True).values_list("node__name", flat=True)
            }
            self.world.settle()
            killed = working - {name for target in PREFIXES for name in self.world[target].working}
            assert {name[1:] for name in killed} <= evicted
            self.check_targets()
            self.check_records()
        self.wind_up()

    def wind_up(self):
        """Nothing is stuck: once work ends and the site installs, each started pool has all its nodes."""
        for target in PREFIXES:
            self.world[target].working.clear()
        self.world.settle()
        self.install()
        self.world.settle()
        assert not Claim.objects.filter(state="releasing").exists()
        assert not claims.due().exists(), (list(Move.objects.values_list("stage")), self.site.reasons())


def _covers(found, moment):
    return (found.started or found.starts <= moment) and moment < found.until


@pytest.mark.parametrize("stories", [5, pytest.param(150, marks=pytest.mark.soak)])
def test_the_rules_hold_whatever_happens(world, two_platforms, clock, stories):
    world.do({"kind": "tenant", "name": "blue", "quota": {"nodes": QUOTA}})
    at_first = [copy.deepcopy(vars(system)) for system in two_platforms]

    @settings(
        max_examples=stories, suppress_health_check=list(HealthCheck), phases=[Phase.explicit, Phase.generate]
    )
    @given(st.lists(ACTS, min_size=15, max_size=25))
    @example(EVENTFUL)
    def tell(acts):
        note(acts)
        story = Story(world, clock)
        clock.go_to(0)
        (site_settings.HOME / "last-write").unlink(missing_ok=True)  # each run has a fresh database
        for system, state in zip(two_platforms, at_first, strict=True):
            vars(system).update(copy.deepcopy(state), on_write=story.check_targets)
        with transaction.atomic():
            story.run(acts)
            transaction.set_rollback(True)

    tell()


def test_twenty_approvals_racing_to_book_the_same_nodes_leave_one_winner(world, four, clock):
    """Booked claims are outside the unique constraint, so the database can't catch a double booking."""
    spans = [{"starts": clock.day(1 + number), "ends": clock.day(30 + number)} for number in range(20)]
    requests = [world.site.file(pool(f"p{n}", count=3, **span)) for n, span in enumerate(spans)]
    world.site.user("approver")

    def approve(request):
        with closing(connection):
            world.site.approve(request)

    with ThreadPoolExecutor(20) as threads:
        attempts = [threads.submit(approve, request) for request in requests]
    assert Counter(type(attempt.exception()) for attempt in attempts) == {NoneType: 1, Conflict: 19}
    assert (Claim.objects.count(), Pool.objects.count()) == (3, 1)
