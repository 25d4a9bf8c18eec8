"""Real targets that are sick in every way that we know of. Each test ends by healing them."""

import itertools
import re
import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from core.models import Event
from nodes.models import Claim, Sighting
from sandbox import proxy as faults
from sync import dispatch, reconciler
from sync.models import Resource
from tests.safety import benches

PAGE = "<html><h1>Something went wrong</h1></html>"


def one_pass(site, bench):
    """With no regard for the back-off, which would only make the test wait."""
    Resource.objects.update(attempts=5)
    reconciler.reconcile(site.record("target", bench.target).pk, full=True)
    site._assert_no_fault()


def heal(site, proxy, request):
    proxy.fault = faults.healthy
    dispatch.wake(Resource.objects.all())
    Resource.objects.update(attempts=0)
    site.until(request)


def sicknesses(bench):
    """Each with what the status must then say."""
    refusals = [
        (faults.answers(code, bench.error(code, f"Told {code}")), f"(Told|answered) {code}|group holds")
        for code in (409, 410, 500)
    ]
    return [
        *refusals,
        (faults.answers(401, bench.error(401, "No")), "login|token"),
        *((faults.answers(code, PAGE), f"{code}|not") for code in (400, 404, 502)),
        (faults.answers(200, PAGE), "not JSON|is not|a page"),
        (lambda call, forward: None, "cut short"),
    ]


def test_errors_are_named_change_nothing_and_are_outlived(site, bench, proxy, monkeypatch):
    site.make_live(bench.pool(2))
    request = site.apply(bench.pool(3))
    for concerned in (lambda call: True, lambda call: call.writes):
        for fault, cause in sicknesses(bench):
            proxy.fault = faults.only(concerned, fault)
            one_pass(site, bench)
            assert site.status(request) in ("waiting", "failed")
            assert re.search(cause, site.reasons()), (cause, site.reasons())
            assert "<html>" not in site.reasons()

    with monkeypatch.context() as patch:
        bench.shorten_timeout(patch)
        proxy.fault = faults.hangs(until=proxy.closed)
        one_pass(site, bench)
    assert "in time" in site.reasons()

    proxy.fault = faults.answers(429, bench.error(429, "Slow down"), Retry_After="120")
    one_pass(site, bench)
    told = Resource.objects.filter(message__regex="^Slow down$|answered 429")
    assert told
    assert not told.filter(due_at__lt=timezone.now() + timedelta(seconds=60))

    assert bench.held() == bench.nodes[:2]
    heal(site, proxy, request)
    assert bench.held() == bench.nodes
    assert not Event.objects.filter(action="resource.drifted")


def test_a_reply_that_is_lost_after_each_write_leaves_no_duplicate_and_no_orphan(site, bench, proxy):
    sent = set()

    def is_new_write(call):
        return call.writes and call not in sent and not sent.add(call)

    def is_live():
        dispatch.wake(Resource.objects.exclude(status="live"))
        return site.status(request) == "live"

    specs = [bench.pool(2)]
    if bench.target == "cloud":  # the one object whose name is not unique
        specs += [{"kind": "server-group", "tenant": "blue", "name": "apart", "target": "cloud", "size": 2}]
    proxy.fault = faults.only(is_new_write, faults.drops_the_reply)
    request = site.apply(*specs)
    site.until(is_live, seconds=240)
    assert sent
    assert bench.held() == bench.nodes[:2]

    request = site.apply(*(spec | {"remove": True} for spec in specs))
    site.until(is_live, seconds=240)
    assert bench.leftovers() == []
    assert bench.target != "vcs" or len(bench.repository.subjects()) == 3


@pytest.mark.parametrize("bench", benches.WITH_NODES, indirect=True)
def test_a_list_that_is_cut_short_or_empty_is_never_taken_for_a_removal(site, bench, proxy):
    site.make_live(bench.pool(2))
    request = site.apply(bench.pool(remove=True))
    for fault in (faults.cuts_the_reply, faults.shortens_lists(0), faults.shortens_lists(0.5)):
        proxy.fault = faults.only(lambda call: call.method == "GET", fault)
        for _ in range(3):
            one_pass(site, bench)
        if fault is not faults.cuts_the_reply and not bench.held():
            break  # it asked by name, and so got its work done
        assert Claim.objects.filter(state="releasing").count() >= len(bench.held())
    proxy.fault = faults.shortens_lists(0)
    site.sync()
    assert not Sighting.objects.exclude(missing_since=None)

    heal(site, proxy, request)
    assert bench.leftovers() == []


def test_git_refs_that_are_cut_short_or_empty_are_never_taken_for_an_empty_repository(site, proxy, request):
    bench = benches.Git(request, site, proxy)
    site.make_live(bench.pool(2))
    bench.repository.git("branch", "before-ours")
    asked, head = site.apply(bench.pool(remove=True)), bench.repository.head()

    def after(healthy_calls):
        """So that it strikes the check of the identity, the read and the push in turn."""
        return lambda call: len(proxy.calls) > healthy_calls and not call.writes

    causes = []
    faulty = (faults.cuts_the_reply, faults.shortens_lists(0), faults.shortens_lists(0.5))
    for fault, calls in itertools.product(faulty, (0, 2, 4, 6)):
        proxy.calls.clear()
        proxy.fault = faults.only(after(calls), fault)
        one_pass(site, bench)
        causes.append(site.reasons())
        assert (site.status(asked) in ("waiting", "failed"), bench.repository.head()) == (True, head)

    assert all(re.search("cut short|no branch|the branch moved", cause) for cause in causes), causes

    no_verdict = faults.Reply(200, b"0000", {"Content-Type": "application/x-git-receive-pack-result"})
    proxy.fault = faults.only(lambda call: call.writes, lambda call, forward: no_verdict)
    one_pass(site, bench)
    assert "no verdict" in site.reasons()
    heal(site, proxy, asked)
    assert bench.leftovers() == []


def test_retries_back_off_and_a_refusal_is_not_sent_again(site, proxy, request):
    bench = benches.Hsm(request, site, proxy)
    asked, pauses = site.apply(bench.pool(1)), []
    proxy.fault = faults.answers(500, bench.error(500, "Broken"))
    for _ in range(8):
        reconciler.reconcile(site.record("target", "cray").pk, full=True)
        pauses.append(Resource.objects.get(type="hsm-group").due_at - timezone.now())
    assert pauses[0] < timedelta(seconds=5) < pauses[-1]

    proxy.fault = faults.only(lambda call: call.writes, faults.answers(400, bench.error(400, "Never")))
    one_pass(site, bench)
    proxy.calls.clear()
    one_pass(site, bench)
    assert (site.status(asked), site.reasons()) == ("failed", "Never")
    assert not [call for call in proxy.calls if call.writes]


@pytest.mark.soak
def test_a_slow_target_is_waited_for_and_a_silent_one_is_not(site, bench, proxy):
    """With the timeouts that are shipped."""
    proxy.fault = faults.lags(0.5)
    site.make_live(bench.pool(1))
    request = site.apply(bench.pool(2))
    proxy.fault = faults.hangs(until=(answered := threading.Event()))
    limit = threading.Timer(120, answered.set)
    limit.start()
    one_pass(site, bench)
    limit.cancel()
    assert "in time" in site.reasons()
    answered.set()
    heal(site, proxy, request)
