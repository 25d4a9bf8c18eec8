"""Mixed requests to a real `tenantry serve`, with one of its processes killed during each pair of them."""

import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import requests

from core import hostlist
from sandbox.portal import eventually
from sandbox.proxy import healthy

TENANTS = ("blue", "red")
FATES = ("approve",) * 7 + ("reject", "withdraw", "leave")
STATES = {"approve": "approved", "reject": "rejected", "withdraw": "withdrawn", "leave": "pending"}
UNAPPROVED = "never"  # starts the name of every pool that must not reach a target
TAPMS = "csm"  # the target on which each pool has a Slurm cluster
TIMEOUT_SECONDS = 120


def kill_tree(pid):
    """A process that the test started, and its descendants, with no chance to tidy up."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        root.suspend()
        for process in (*root.children(recursive=True), root):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def crash(server, name):
    process = server.processes.running[name]
    kill_tree(process.pid)
    process.wait()
    server.start()


def victims(portal, database=None, broker=None):
    """By name, how to kill each part. `tenantry serve` restarts its own children."""

    def lose_messages():
        for message in [path for path in (portal.home / "broker").rglob("*") if path.is_file()]:
            message.unlink(missing_ok=True)

    parts = {part: lambda part=part: kill_tree(portal.pid(part)) for part in ("worker", "web", "timer")}
    parts["all of serve"] = lambda: crash(portal, "portal")  # SQLite lives in these processes
    if database:
        return parts | {
            "database": lambda: crash(database, "postgres"),
            "broker": lambda: crash(broker, "valkey"),
        }
    return parts | {"broker": lose_messages}


def insist(api, method, path, **options):
    """As a careful script would: again, until there is an answer."""

    def attempt():
        headers = {"Authorization": f"Bearer {api.token}", "Idempotency-Key": options.get("key", "")}
        with suppress(requests.RequestException):
            answer = requests.request(
                method, api.root + path, headers=headers, json=options.get("json"), timeout=60
            )
            return answer.status_code < 500 and answer.status_code != 429 and [answer]

    return eventually(attempt, TIMEOUT_SECONDS)[0]


class Storm:
    """`truths` gives for each target a function: the nodes of each pool, as a direct client finds them."""

    def __init__(self, portal, proxy, truths, seed):
        self.portal, self.proxy, self.truths, self.random = portal, proxy, truths, random.Random(seed)
        self.admin, self.member = portal.account("site-admin", "admin"), portal.account("team-lead")
        self.sizes = {}  # by (target, tenant), of the pool that should be there
        self.fates = {}  # by request id
        self.kills, self.mid_work, self.recoveries = Counter(), 0, defaultdict(list)

    def connect(self, *targets):
        self.admin.apply(
            *({"kind": "target", "offer": "all", **target} for target in targets),
            *({"kind": "tenant", "name": name, "members": {"team-lead": "owner"}} for name in TENANTS),
        )

    def round(self, name, kill, nth=None):
        """The kill comes just after the `nth` write or, with 0, while the requests are being filed."""
        slots = self.random.sample([(target, tenant) for target in self.truths for tenant in TENANTS], 2)
        asks = [self._next(slot, len(self.fates) + n) for n, slot in enumerate(slots)]
        moment, killed = threading.Event(), threading.Event()
        nth, writes = self.random.choice((0, 1, 1, 2, 3)) if nth is None else nth, []

        def stall_a_write(call, forward):
            """The worst moment: the target has done the write, and the worker has not heard."""
            reply = forward()
            writes.extend([call] * call.writes)
            if call.writes and len(writes) == nth:
                moment.set()
                killed.wait(1)
            return reply

        nth *= any(fate == "approve" for _, fate, _ in asks)
        self.proxy.fault = stall_a_write
        with ThreadPoolExecutor(2) as threads:
            asking = [threads.submit(self._ask, *ask) for ask in asks]
            self.mid_work += moment.wait(5 if nth else self.random.uniform(0, 0.4))
            start = time.monotonic()
            kill()
            killed.set()
            self.proxy.fault = healthy
            ids = [one.result() for one in asking]
        for pk in ids:
            eventually(lambda pk=pk: self._is_settled(pk), TIMEOUT_SECONDS)
        self.kills[name] += 1
        self.recoveries[name].append(time.monotonic() - start)

    def _next(self, slot, number):
        target, tenant = slot
        spec = {"kind": "pool", "tenant": tenant, "name": target, "target": target}
        if (fate := self.random.choice(FATES)) == "approve":
            size = self.sizes[slot] = self.random.choice(
                [n for n in (0, 1, 2) if n != self.sizes.get(slot, 0)]
            )
            namespaces = {"namespaces": ["work"]} if target == "k8s" else {}
            spec |= {"count": size, **namespaces} if size else {"remove": True}
        else:
            name = f"{UNAPPROVED}{number}"
            spec |= {"name": name, "count": 1} | ({"tapms_name": name} if target == TAPMS else {})
        if target != TAPMS:
            return [spec], fate, number
        slurm = {"kind": "slurm-cluster", "tenant": tenant, "name": f"{spec['name']}-{tenant}"}
        return (
            [spec, slurm | ({"remove": True} if "remove" in spec else {"pool": spec["name"]})],
            fate,
            number,
        )

    def _ask(self, specs, fate, number):
        filed = insist(self.member, "POST", "requests/", json={"changes": specs}, key=f"storm-{number}")
        assert filed.status_code == 201, filed.text
        path = f"requests/{filed.json()['id']}/"
        for _ in range(5):
            now = insist(self.admin, "GET", path).json()
            if now["state"] == STATES[fate]:
                self.fates[now["id"]] = fate
                return now["id"]
            shown = {name: now["plan"][name] for name in ("digest", "confirm") if fate == "approve"}
            answer = insist(
                self.member if fate == "withdraw" else self.admin, "POST", f"{path}{fate}/", json=shown
            )
        raise AssertionError(answer.text)

    def _is_settled(self, pk):
        for step in insist(self.admin, "GET", "steps/?state=open").json()["results"]:
            insist(self.admin, "POST", f"steps/{step['id']}/confirm/")
        now = insist(self.admin, "GET", f"requests/{pk}/").json()
        assert now["status"] == ("live" if self.fates[pk] == "approve" else None), now
        return True

    def check(self):
        self._check_requests()
        self._check_targets()
        assert not [
            call
            for call in self.proxy.calls
            if call.writes and UNAPPROVED.encode() in call.path.encode() + call.body
        ]

    def _check_requests(self):
        filed = self.admin.rows("requests/", requester="team-lead")
        assert {row["id"]: row["state"] for row in filed} == {
            pk: STATES[fate] for pk, fate in self.fates.items()
        }
        for pk, fate in self.fates.items():
            self._is_settled(pk)
            trail = Counter(event["action"] for event in self.admin.rows("events/", request=pk))
            expected = ["filed", STATES[fate], *["live"] * (fate == "approve")]
            found = {action: count for action, count in trail.items() if action.startswith("request.")}
            assert found == {f"request.{what}": 1 for what in expected if what != "pending"}, pk
            assert bool(trail["resource.written"]) == (fate == "approve"), pk

    def _check_targets(self):
        pools = self.admin.rows("pools/")
        assert {(row["target"], row["tenant"]): row["size"] for row in pools} == {
            slot: size for slot, size in self.sizes.items() if size
        }
        for target, truth in self.truths.items():
            ours = {
                row["tenant"]: sorted(hostlist.expand(row["nodes"]))
                for row in pools
                if row["target"] == target
            }
            assert truth() == ours, target
        assert self.admin.get("nodes/", state="held")["count"] == sum(self.sizes.values())

    def report(self):
        yield f"{len(self.fates)} requests, {self.kills.total()} kills, {self.mid_work} just after a write."
        for name, seconds in self.recoveries.items():
            middle = sorted(seconds)[len(seconds) // 2]
            yield f"{name}: {len(seconds)} kills, settled in {middle:.1f} s, at most {max(seconds):.1f} s"
