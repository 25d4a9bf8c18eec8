"""Input past a stated limit is refused before it costs much."""

import tracemalloc

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from core import hostlist
from portal import limits
from tests.fixtures.toy import pool

pytestmark = pytest.mark.slow


def ask(client, *changes):
    return client.post("/api/v1/requests/", {"changes": changes})


@pytest.fixture
def clock(monkeypatch, settings):
    """Stands still unless a test moves it. The rate is the default one."""
    from portal.settings import API_RATE

    settings.API_RATE = API_RATE
    clock = type("Clock", (), {"now": 0.0, "monotonic": lambda self: self.now})()
    monkeypatch.setattr(limits, "time", clock)
    monkeypatch.setattr(limits.RateLimit, "empty_at", {})
    monkeypatch.setattr(limits, "BURST", 0.5)
    return clock


def test_fifty_reads_a_second_pass(site, clock):
    client = site.api("blue-dev")
    for _ in range(200):
        clock.now += 1 / 50
        assert client.get("/api/v1/site/").status_code == 200


def test_a_flood_is_told_when_to_come_back_and_slows_no_other_token(site, clock):
    flood = site.api("blue-dev")
    answers = [flood.get("/api/v1/site/") for _ in range(60)]
    assert (answers[45].status_code, answers[-1].status_code) == (200, 429)
    assert site.api("blue-dev").get("/api/v1/site/").status_code == 200
    clock.now += int(answers[-1]["Retry-After"])
    assert flood.get("/api/v1/site/").status_code == 200


@pytest.mark.parametrize(("name", "most"), [("blue-dev", 2), ("admin", 65)])
def test_a_large_body_is_refused_unread(site, client, name, most):
    length = str(most * 2**20 + 1)
    client.force_login(site.user(name))
    for caller, path in ((site.api(name), "/api/v1/requests/"), (client, "/import/nodes/")):
        answer = caller.post(path, "{}", content_type="application/json", CONTENT_LENGTH=length)
        assert answer.status_code == 413
        assert f"{most} MiB" in answer.content.decode()


def test_an_admin_may_send_more_than_others(site, client):
    client.force_login(site.user("admin"))
    file = SimpleUploadedFile("nodes.csv", b"name,notes\n" + b"n1,x\n" + b"," * 3 * 2**10 + b"\n" * 3 * 2**20)
    assert client.post("/import/nodes/", {"file": file}).status_code != 413


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([pool(nodes="n[1-999999999]")], "past 250,000 names"),
        ([pool(nodes="n[1-999][1-999][1-999]")], "past 250,000 names"),
        ([pool(f"p{number}", count=1) for number in range(251)], "between 1 and 250"),
        ([{"kind": "tenant", "name": "big", "members": {f"u{n}": "member" for n in range(5001)}}], "5,000"),
        ([pool(**{f"field{number}": 1 for number in range(30_000)})], "No such field"),
    ],
    ids=["range", "product", "changes", "members", "fields"],
)
def test_a_request_past_a_limit_is_refused_in_little_memory(site, toy, changes, message):
    client = site.api("blue-dev")
    ask(client, pool(count=1))  # so that imports are not counted
    tracemalloc.start()
    try:
        answer = ask(client, *changes)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert answer.status_code == 400
    assert message in answer.content.decode()
    assert len(answer.content) < 10_000
    assert peak < 30 * 2**20


def test_many_long_lists_in_one_request_are_not_all_expanded(site, toy, monkeypatch):
    expanded, expand = [], hostlist.expand
    monkeypatch.setattr("core.fields.HostList.room", 2000)
    monkeypatch.setattr(hostlist, "expand", lambda text: expanded.append(text) or expand(text))
    answer = ask(site.api("blue-dev"), *(pool(f"p{number}", nodes="n[1-1000]") for number in range(100)))
    assert "names in all" in answer.content.decode()
    assert len(expanded) < 30
