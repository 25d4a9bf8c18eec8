"""Who may see and do what, on every page and API route.

A route that is not in the table may let a tenant's askers file a request. All else is for admins.
"""

import csv
import io
import re
from contextlib import suppress
from datetime import timedelta
from itertools import product
from unittest.mock import patch

import pytest
from django.core.exceptions import EmptyResultSet
from django.utils import timezone

from approvals import actions as requests
from core.kinds import kinds
from core.listing import listings
from core.models import Record
from core.wants import Want, ref
from nodes.models import Node
from sync import actions
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource
from tenants import tokens
from tests.fixtures.toy import also_render, pool
from tests.safety import examples
from tests.safety.walk import NO_SUCH_ID, Walk, browser, in_an_hour, routes

pytestmark = pytest.mark.slow
ACCOUNTS = {
    "outsider": "red-lead",
    "viewer": "blue-viewer",
    "member": "blue-dev",
    "owner": "blue-lead",
    "approver": "approver",
    "admin": "admin",
}
TOKENS = ("token limited to red", "read-only token")  # both an admin's
PEOPLE = ("anonymous", *ACCOUNTS, *TOKENS)

ADMINS = {"admin"}
STAFF = {"approver", *ADMINS}
ASKERS = {"member", "owner", *STAFF}
# Who can change something through each route, aimed at blue. The member filed the pending request.
MAY_CHANGE = {
    r"api/v1/requests/|records/remove/": ASKERS,
    r"(api/v1/)?requests/<int:pk>/(comment|refresh)/": ASKERS,
    r"api/v1/requests/<int:pk>/": {"member", *STAFF},
    r"(api/v1/)?requests/(<int:pk>/)?withdraw/": {"member"},
    r"(api/v1/)?requests/(<int:pk>/)?(approve|reject)/": STAFF,
    r"api/v1/tenants/<int:pk>/remove-member/|records/<int:pk>/members/.*/remove/": {
        "member",
        "owner",
        *STAFF,
    },
    r"(api/v1/)?(records|pools|tenants|targets|nodes)/(<int:pk>/)?(hold|retry)/": STAFF,
    r"api/v1/holds/<int:pk>/|holds/lift/": STAFF,
    r"(api/v1/)?steps/(<int:pk>/)?confirm/": STAFF,
    r"(api/v1/site/)?(freeze|thaw)/": STAFF,
    r"(api/v1/)?(records|pools|tenants|targets)/<int:pk>/(stop-managing|accept-identity)/": ADMINS,
    r"account/tokens/<int:pk>/revoke/": {"member"},
}
# Approvers may use these too. The walk may have nothing for them to work on.
ON_CALL = r".*/(hold|retry|confirm|swap)/"
OPEN_TO_ALL = ("login/", "api/v1/schema/", "api/v1/docs/")
LISTS_FOR_ALL = {"targets", "slurm-profiles"}  # of which tenants see the public fields

MARKUP = "<i onclick='x'>\"&"
BLUES = ("hush", "blue-dev", "blue-lead")  # "hush" is in all that blue named or wrote
THE_SITES = ("backstage",)
CSRF_TOKEN = re.compile(r"\w{64}")


@pytest.fixture
def walk(site, toy):
    """Blue has a pool with an open step, a hold, a failure and a pending request, all with awkward text."""

    def refuse(edit):
        if edit.key == "hush3":
            raise TargetError(Cause.REFUSED, f"={MARKUP} hush refusal")

    said, member, approver = f"={MARKUP} hush", site.user("blue-dev"), site.user("approver")
    tokens.issue(member, said, actor=member)
    toy.add("hush1", "hush2", "hush3", rack=f"={MARKUP}")
    toy.on_write = refuse
    site.sync()
    site.apply(
        {"kind": "tenant", "name": "blue", "description": said},
        {"kind": "target", "name": "toy", "offer": "n[1-8],hush[1-3],backstage"},
        {"kind": "node", "name": "backstage"},
    )
    site.make_live(pool("hush", nodes="hush[1-2]", drain=True), pool("loud", "red", nodes="n1"))
    site.apply(pool("hush", nodes="hush[1,3]"))
    site.until(
        lambda: Resource.objects.filter(type="step", since__isnull=False) and "refusal" in site.reasons()
    )
    records = [site.record(*key) for key in (("pool", "blue/hush"), ("tenant", "blue"), ("target", "toy"))]
    examples.page_panels(site)
    actions.hold(records[0], said, in_an_hour(), actor=approver)
    pending = requests.file([pool("hush-too", count=1)], said, actor=member)
    requests.comment(pending, said, actor=member)

    digest, until = pending.plan["digest"], in_an_hour().isoformat()
    walk = Walk(
        site.user("admin"),
        records,
        words={"kind": "pool", "key": "blue/hush", "path": "pool", "username": "blue-dev", "name": "nodes"},
        form={"back": "/", "reason": "x", "duration": "4", "text": "x", "why": "x", "name": "toy"}
        | {"digest": digest, f"digest-{pending.pk}": digest},
        bodies={
            "requests": {"changes": [pool("more", count=1)]},
            "approve": {"digest": digest},
            "comment": {"text": "x"},
            "freeze": {"reason": "x"},
            "hold": {"reason": "x", "until": until},
            "remove-member": {"username": "blue-dev"},
            "swap": {"pool": "blue/hush-too", "exclude": "n2"},
            "renew": {"ends": until},
            "replace": {"node": "hush1"},
            "offboard": {"username": "blue-dev"},
        },
    )
    walk.pages_only = list(Record.objects.exclude(tenant__name="red").values_list("pk", flat=True))
    walk.ids["steps"] = [Resource.objects.filter(type="step").earliest("pk").pk]
    walk.ids["nodes"] = [Node.objects.get(name="hush1").pk]
    return walk


def client_of(site, person):
    if person in TOKENS:
        scope = {"read_only": True} if "read" in person else {"tenant": site.record("tenant", "red")}
        client = browser()
        client.defaults["HTTP_AUTHORIZATION"] = (
            f"Bearer {tokens.issue(site.user('admin'), 't', actor=None, **scope)}"
        )
        return client
    return browser(site.user(ACCOUNTS[person]) if person in ACCOUNTS else None)


def secrets_from(person):
    if person in STAFF or person == "read-only token":
        return ()
    return THE_SITES if person in ("viewer", "member", "owner") else (*BLUES, *THE_SITES)


def leaks(answer, person):
    text = answer.text.replace(answer.url.partition("?")[0], "")
    return [word for word in secrets_from(person) if word in text]


def allowed(route):
    return next((people for pattern, people in MAY_CHANGE.items() if re.fullmatch(pattern, route)), None)


def faults_of(answer, person):
    is_open = answer.route.startswith(OPEN_TO_ALL)
    usual = ASKERS if answer.only_asks else STAFF if re.fullmatch(ON_CALL, answer.route) else ADMINS
    may_change = person in (allowed(answer.route) or usual)
    found = {
        "is a fault": answer.status >= 500,
        f"shows {leaks(answer, person)}": leaks(answer, person),
        "does not escape text": "html" in answer.type and "<i onclick" in answer.text,
        "changes something": answer.changed and (answer.method == "GET" or not (is_open or may_change)),
        "is open": answer.status < 300
        and (
            (answer.route == "metrics" and secrets_from(person))
            or (person == "anonymous" and not is_open)
            or (answer.route.startswith("admin/") and person != "admin")
        ),
    }
    return [f"For the {person}, {answer} {fault}." for fault, is_so in found.items() if is_so]


@pytest.mark.parametrize("thorough", [("outsider",), pytest.param(PEOPLE, marks=pytest.mark.soak)], ids=len)
def test_every_route_as_every_person(site, walk, thorough):
    faults = []
    for person in PEOPLE:
        answers = list(walk.everywhere(client_of(site, person), thorough=person in thorough))
        faults += [fault for answer in answers for fault in faults_of(answer, person)]
        idle = routes().keys() - {answer.route for answer in answers if answer.changed}
        faults += [f"For the {person}, {one} does nothing." for one in idle if person in (allowed(one) or ())]
    assert not faults, "\n".join(faults)

    shown = " ".join(walk.call(client_of(site, "admin"), "", "GET", f"/{name}/").text for name in listings)
    assert all(word in shown for word in (*BLUES, *THE_SITES, "&lt;i onclick")), "There was nothing to find."


def test_another_tenants_record_answers_as_one_that_does_not_exist(site, walk):
    clients = [client_of(site, person) for person in ("outsider", "token limited to red")]
    for route, methods in routes().items():
        if "<int:pk>" not in route or route.startswith(
            ("admin/", *(f"api/v1/{name}/" for name in LISTS_FOR_ALL))
        ):
            continue
        for (url, pk), method, client in product(walk.urls(route), methods, clients):
            theirs = walk.call(client, route, method, url)
            absent = walk.call(client, route, method, url.replace(f"/{pk}/", f"/{NO_SUCH_ID}/"))
            assert theirs.status == absent.status, theirs
            assert "html" in theirs.type or theirs.text == absent.text, theirs


def test_filters_searches_counts_and_exports_show_an_outsider_nothing_of_blue(site, walk):
    client = client_of(site, "outsider")
    guesses = ("blue", "blue-dev", "hush", "blue/hush", "hush1", "hush-too")
    for name, listing in listings.items():
        for parameter in ("q", *(one.name for one in listing.filters if not one.choices)):
            for guess in guesses:
                answer = client.get(f"/api/v1/{name}/", {parameter: guess})
                assert answer.status_code == 400 or answer.json()["count"] == 0, (name, parameter, guess)
        for url in (f"/api/v1/{name}/?format=csv", f"/{name}/?format=csv", f"/{name}/?q=hus"):
            assert not leaks(walk.call(client, "", "GET", url, HX_Request="true"), "outsider"), url
    for url in (
        "/api/v1/usage/?format=csv",
        "/api/v1/availability/?target=toy",
        "/search/?q=hus",
        "/search/?q=blu",
        *(f"/new/{kind}/{query}" for kind in kinds for query in ("", "?tenant=blue&target=cray")),
    ):
        assert not leaks(walk.call(client, "", "GET", url, HX_Request="true"), "outsider"), url
    assert "hush-hpc" in client_of(site, "member").get("/new/slurm-cluster/?tenant=blue").text


def test_no_count_or_other_word_that_an_outsider_reads_moves_with_what_blue_does(site, toy):
    def read():
        urls = [f"/{route}" for route, methods in routes().items() if "GET" in methods and is_plain(route)]
        with patch.object(timezone, "now", lambda: moment):
            texts = {url: client.get(url).getvalue().decode() for url in urls}
        return {url: CSRF_TOKEN.sub("", text).splitlines() for url, text in texts.items()}

    def is_plain(route):
        return "<" not in route and not route.startswith(("admin/", "timeline/", *OPEN_TO_ALL))

    def refuse(edit):
        raise TargetError(Cause.REFUSED, "No.")

    site.make_live(pool("hush", nodes="n[1-2]", drain=True))
    site.make_live(pool("loud", "red", nodes="n3"))
    client, approver = client_of(site, "outsider"), site.user("approver")
    moment = timezone.now() + timedelta(minutes=10)
    before = read()
    assert "loud" in str(before["/pools/"])

    # All but taking or freeing a node, since the timeline tells everyone how many are free.
    site.apply(pool("hush", nodes="n1"), by="blue-dev")
    site.until(Resource.objects.filter(type="step", since__isnull=False).exists)
    toy.on_write, toy.machine("n1").fields["pool"] = refuse, "theirs"
    site.sync()
    actions.hold(site.record("pool", "blue/hush"), "Wait.", in_an_hour(), actor=approver)
    requests.comment(site.file(pool("more", count=1), by="blue-dev"), "Why?", actor=approver)
    site.apply({"kind": "tenant", "name": "blue", "quota": {"nodes": 5}}, {"kind": "tenant", "name": "green"})
    after = read()
    for url, lines in before.items():
        assert after[url] == lines, url


def test_a_request_for_two_tenants_shows_each_only_its_own_part(site, toy):
    site.make_live(pool("hush", nodes="n[1-2]"))
    changes = [pool("hush", nodes="n1"), pool("loud", "red", nodes="n2")]
    request = requests.file(changes, "From hush.", actor=site.user("admin"))
    requests.comment(request, "hush", actor=site.user("blue-lead"))
    client = client_of(site, "outsider")
    about_it = [route for route, methods in routes().items() if "requests/" in route and "GET" in methods]
    urls = ["/", "/events/", *(f"/{route}".replace("<int:pk>", str(request.pk)) for route in about_it)]
    for _ in ("pending", "live"):
        answers = {url: client.get(url).text for url in urls}
        assert "loud" in answers[f"/requests/{request.pk}/"]
        assert [url for url, text in answers.items() if "hush" in text or "blue" in text] == []
        if request.state == "pending":
            site.until(site.approve(request))


def test_a_list_that_has_no_rows_here_goes_through_the_visibility_rule_too(site):
    for name in listings.keys() - LISTS_FOR_ALL:
        with suppress(EmptyResultSet):
            query = str(listings[name].visible(site.user("red-lead")).query)
            assert "tenants_membership" in query.partition(" WHERE ")[2], name


def test_no_export_has_a_cell_that_a_spreadsheet_would_run(site, walk):
    client, cells = client_of(site, "admin"), []
    for name in listings:
        text = walk.call(client, "", "GET", f"/api/v1/{name}/?format=csv").text
        cells += [cell for row in csv.reader(io.StringIO(text)) for cell in row]
    assert any(cell.startswith("'=") for cell in cells)
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]


def test_an_outsiders_spec_reaches_nothing_of_blues_and_its_refusal_tells_nothing(site, toy):
    toy.add("hush1")
    site.sync()
    site.apply(pool("hush", nodes="hush1"))
    for spec in (
        pool("hush", count=0),
        pool("hush", remove=True),
        pool("blue/hush", tenant=None, remove=True),
        pool("../blue/hush", "red", remove=True),
        pool("mine", "red", nodes="hush1"),
        pool("mine", "red", nodes="backstage"),
        {"kind": "tenant", "name": "blue", "members": {"red-lead": "owner"}},
        {"kind": "tenant", "name": " blue", "remove": True},
        {"kind": "node", "name": "hush1", "maintenance": "x"},
        {"kind": "target", "name": "toy", "offer": "all"},
    ):
        answer = site.api("red-lead").post("/api/v1/requests/", {"changes": [spec]})
        assert answer.status_code == 400, spec
        assert "blue/hush" not in answer.content.decode().replace(spec["name"], ""), spec


@pytest.mark.parametrize("person", ["blue-viewer", "blue-dev", "blue-lead"])
def test_nobody_raises_their_own_role_or_quota_without_an_approval(site, toy, person):
    before = site.record("tenant", "blue").spec
    spec = {"kind": "tenant", "name": "blue", "members": {person: "owner"}, "quota": {"nodes": 999}}
    client = site.api(person)
    for approve in (True, False):
        filed = client.post("/api/v1/requests/", {"changes": [spec], "approve": approve}).json()
    if "id" in filed:
        answer = client.post(f"/api/v1/requests/{filed['id']}/approve/", {"digest": filed["plan"]["digest"]})
        assert answer.status_code == 403
    assert Record.objects.get(kind="tenant", key="blue").spec == before


def test_a_request_that_is_edited_over_to_another_tenant_leaves_its_comments_behind(site, toy):
    site.apply({"kind": "tenant", "name": "red", "members": {"red-lead": "owner", "blue-dev": "member"}})
    request, both = site.file(pool(count=1), by="blue-dev"), site.user("blue-dev")
    requests.comment(request, "hush", actor=site.user("blue-lead"))
    requests.edit(request, [pool(tenant="red", count=1)], "For red instead.", actor=both)
    timeline = site.api("red-lead").get(f"/api/v1/requests/{request.pk}/timeline/").content.decode()
    assert "For red instead." in timeline
    assert "hush" not in timeline


@pytest.fixture
def shared(site, toy, monkeypatch):
    """Every pool labels n8, once its own machine is labelled. Gives all that red then reads of its pool."""

    def label_one_machine(record):
        own = [ref(record.target_id, "toy-machine", record.spec["nodes"])]
        yield Want(record.target_id, "toy-machine", "n8", {record.tenant.name: True}, own)

    def read_by_red():
        client, record = client_of(site, "outsider"), site.record("pool", "red/loud")
        urls = (record.get_absolute_url(), f"/api/v1/pools/{record.pk}/", f"/api/v1/requests/{request.pk}/")
        return " ".join(client.get(url).text for url in (*urls, "/api/v1/events/", "/api/v1/resources/"))

    toy.add("hush1")
    site.sync()
    also_render(monkeypatch, label_one_machine)
    request = site.apply(pool("loud", "red", nodes="n1"), by="red-lead")
    return read_by_red


def test_another_tenants_hold_does_not_show_in_the_status_of_a_shared_object(site, toy, shared):
    site.make_live(pool("hush", nodes="hush1"))
    actions.hold(site.record("pool", "blue/hush"), "hush", in_an_hour(), actor=site.user("approver"))
    del toy.machine("n8").fields["red"]
    site.sync()
    assert "hush" not in shared()
    assert "is on hold" in shared()


def test_another_tenants_blocker_does_not_show_in_the_status_of_a_shared_object(site, toy, shared):
    del toy.objects["toy-machine"]["hush1"]
    site.apply(pool("hush", nodes="hush1"))
    site.until(lambda: Resource.objects.filter(key="n8", blocker__contains="hush1").exists())
    assert "hush" not in shared()
    assert "of a tenant" in shared()
