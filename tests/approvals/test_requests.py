from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from approvals import actions
from approvals.models import Request
from core.errors import Conflict, Invalid
from core.fields import Number
from core.models import Record
from nodes.models import Claim
from nodes.platforms import platform
from nodes.specs import PoolSpec
from tests.fixtures.toy import pool

REQUESTS = "/api/v1/requests/"


def file(client, *changes, **more):
    return client.post(REQUESTS, {"reason": "Training runs", "changes": list(changes), **more})


def approve(client, filed, **more):
    return client.post(f"{REQUESTS}{filed['id']}/approve/", {"digest": filed["plan"]["digest"], **more})


def test_a_request_is_planned_approved_and_goes_live(site, toy):
    member = site.api("blue-dev")
    reply = file(member, pool(count=3))
    filed = reply.json()
    assert (reply.status_code, filed["state"], filed["status"]) == (201, "pending", None)
    assert [(e["type"], e["action"], e["count"]) for e in filed["plan"]["effects"]] == [
        ("toy-group", "create", 1),
        ("toy-machine", "update", 3),
    ]
    assert not Claim.objects.exists()
    assert approve(member, filed).status_code == 403
    assert approve(site.api("approver"), filed).json()["status"] == "syncing"
    assert approve(site.api("approver"), filed).status_code == 409
    site.until(lambda: member.get(f"{REQUESTS}{filed['id']}/").json()["status"] == "live")
    (row,) = member.get("/api/v1/pools/").json()["results"]
    assert (row["nodes"], row["status"]) == ("n[1-3]", "live")


@pytest.mark.parametrize(
    ("spec", "field", "words"),
    [
        (pool(count=9), "count", "8"),
        (pool(count=-1), "count", "greater"),
        (pool(), "count", "how many"),
        (pool(count=1, nodes="n1"), "count", "not both"),
        (pool(nodes="n[1-9]"), "nodes", "n9"),
        (pool(nodes="n[1-999999999]"), "nodes", ""),
        (pool(cuont=1), "cuont", "Did you mean count"),
        (pool("Web Pool", count=1), "name", "lower-case"),
        (pool(count=1) | {"target": "nowhere"}, "target", "nowhere"),
        (pool(tenant="red", count=1), "tenant", "not an owner or a member"),
        (pool(tenant="nobody", count=1), "tenant", "not an owner or a member"),
        (pool(remove=True), "name", "no pool"),
        ({"kind": "target", "name": "toy", "offer": "n1"}, "kind", "Only an admin"),
        ({"kind": "tenant", "name": "blue", "quota": {"nodes": 99}}, "name", "only its owners"),
        ({"kind": "nonsense"}, "kind", "pool"),
    ],
)
def test_a_bad_spec_is_refused_at_its_field_and_nothing_is_stored(site, toy, spec, field, words):
    before = Request.objects.count()
    reply = file(site.api("blue-dev"), spec)
    assert reply.status_code == 400
    assert words in reply.json()["changes"]["0"][field][0]
    assert Request.objects.count() == before


def test_anyone_can_ask_for_a_tenant_and_its_first_pool_at_once(site, toy):
    filed = file(
        site.api("newcomer"), pool(tenant="green", count=1), {"kind": "tenant", "name": "green"}
    ).json()
    assert approve(site.api("approver"), filed).status_code == 200
    assert site.record("tenant", "green").spec["members"] == {"newcomer": "owner"}


def test_approvers_cannot_approve_their_own_but_admins_can(site, toy):
    approver, admin = site.api("approver"), site.api("admin")
    assert approve(approver, file(approver, {"kind": "tenant", "name": "own"}).json()).status_code == 403
    assert file(approver, pool(count=1), approve=True).status_code == 403
    assert file(admin, pool(count=1)).json()["state"] == "pending"
    assert file(admin, pool(count=1), approve=True).json()["state"] == "approved"


def test_like_requests_can_be_approved_in_a_row(site, toy):
    queue = [file(site.api("blue-dev"), pool(f"p{number}", count=2)).json() for number in range(5)]
    assert [approve(site.api("approver"), filed).status_code for filed in queue] == [200, 200, 200, 200, 409]
    shown = site.api("approver").get(f"{REQUESTS}{queue[-1]['id']}/").json()
    assert "no longer possible" in shown["plan"]["problem"]


def test_a_request_against_a_record_that_has_changed_is_planned_again(site, toy):
    site.apply(pool(count=1))
    approver = site.api("approver")
    filed = file(site.api("blue-dev"), pool(count=4)).json()
    site.apply(pool(count=2))
    assert approver.get(f"{REQUESTS}{filed['id']}/").json()["plan"]["outdated"]
    assert approve(approver, filed).status_code == 409
    again = approver.get(f"{REQUESTS}{filed['id']}/").json()
    assert again["plan"]["changed_since"] == ["pool blue/web"]
    assert approve(approver, again).status_code == 200


def test_an_edit_voids_the_plan_that_was_read(site, toy):
    member = site.api("blue-dev")
    filed = file(member, pool(count=1)).json()
    assert member.put(f"{REQUESTS}{filed['id']}/", {"changes": [pool(count=8)]}).status_code == 200
    assert approve(site.api("approver"), filed).status_code == 409
    member.post(f"{REQUESTS}{filed['id']}/comment/", {"text": "Never mind."})
    assert member.post(f"{REQUESTS}{filed['id']}/withdraw/").json()["state"] == "withdrawn"
    timeline = member.get(f"{REQUESTS}{filed['id']}/timeline/").json()["results"]
    assert [event["action"].partition(".")[2] for event in timeline] == [
        "filed",
        "edited",
        "commented",
        "withdrawn",
    ]


def test_an_approver_gains_no_admins_rights_by_editing_their_request(site, toy):
    url, approver = f"{REQUESTS}{site.file(pool(count=1)).pk}/", site.api("approver")
    assert approver.put(url, {"changes": [{"kind": "target", "name": "toy", "offer": ""}]}).status_code == 400
    assert approver.put(url, {"changes": [pool(count=2)]}).status_code == 200


def test_quota_is_checked_on_filing_and_again_on_approval(site, toy):
    site.apply({"kind": "tenant", "name": "blue", "quota": {"nodes": 3, "gpus": 0}})
    member = site.api("blue-dev")
    assert "quota is 3" in file(member, pool(count=4)).json()["changes"]["0"]["count"][0]
    first, second = (file(member, pool(name, count=2)).json() for name in ("a", "b"))
    assert [approve(site.api("approver"), filed).status_code for filed in (first, second)] == [200, 409]


def test_fields_left_out_keep_their_values_and_null_clears(site, toy):
    site.apply({"kind": "tenant", "name": "blue", "quota": {"nodes": 3, "gpus": 4}, "description": "Physics"})
    site.apply({"kind": "tenant", "name": "blue", "quota": {"nodes": 5}, "description": None})
    spec = site.record("tenant", "blue").spec
    assert (spec["quota"], spec["members"]["blue-lead"], "description" in spec) == (
        {"nodes": 5, "gpus": 4},
        "owner",
        False,
    )


def test_removing_a_tenant_takes_its_pools_and_a_typed_name(site, toy):
    site.make_live(pool(count=2))
    filed = file(site.api("blue-lead"), {"kind": "tenant", "name": "blue", "remove": True}).json()
    assert approve(site.api("approver"), filed).status_code == 400
    assert filed["plan"]["confirm"] == "blue"
    assert approve(site.api("approver"), filed, confirm="blue").status_code == 200
    site.until(Request.objects.get(pk=filed["id"]))
    assert sorted(Record.objects.values_list("key", flat=True)) == ["red", "toy"]


def test_a_target_in_use_cannot_be_removed(site, toy):
    site.apply(pool(count=1))
    reply = file(site.api("admin"), {"kind": "target", "name": "toy", "remove": True})
    assert "pool blue/web" in reply.json()["changes"]["0"]["name"][0]


def test_two_tenants_cannot_share_one_object(site, toy):
    site.apply(pool("same", count=1))
    assert (
        "taken" in file(site.api("red-lead"), pool("same", "red", count=1)).json()["changes"]["0"]["name"][0]
    )


def test_members_see_only_their_own_part_of_a_request(site, toy):
    request = site.file(pool(count=1), pool("secret", "red", count=1))
    only_red = site.file(pool("hidden", "red", count=1))
    member = site.api("blue-viewer")
    for url in (f"{REQUESTS}{request.pk}/", REQUESTS, f"{REQUESTS}{request.pk}/timeline/", "/api/v1/events/"):
        assert "secret" not in member.get(url).text
    assert "blue/web" in member.get(f"{REQUESTS}{request.pk}/").text
    assert member.get(f"{REQUESTS}{only_red.pk}/").status_code == 404


def test_an_idempotency_key_files_once_and_a_dry_run_never(site, toy):
    member, before = site.api("blue-dev"), Request.objects.count()
    assert member.post(f"{REQUESTS}?dry_run=true", {"changes": [pool(count=1)]}).json()["plan"]["effects"]
    replies = [
        member.post(REQUESTS, {"changes": [pool(count=n)]}, headers={"Idempotency-Key": "k"})
        for n in (1, 1, 2)
    ]
    assert [reply.status_code for reply in replies] == [201, 201, 409]
    assert Request.objects.count() == before + 1


@pytest.mark.slow
def test_twenty_approvals_racing_for_the_same_nodes_leave_one_winner(site, toy):
    requests = [site.file(pool(f"p{number}", nodes="n[1-2]")) for number in range(20)]
    approver = site.user("approver")

    def race(request):
        try:
            actions.approve(request, request.plan["digest"], actor=approver)
        except Conflict:
            return False
        finally:
            connection.close()
        return True

    with ThreadPoolExecutor(20) as threads:
        assert sum(threads.map(race, requests)) == 1
    assert Claim.objects.count() == 2


def test_queries_do_not_grow_with_the_size_of_a_request(site, toy, django_assert_max_num_queries):
    toy.add(*(f"big{number}" for number in range(1000)))
    site.sync()
    with django_assert_max_num_queries(170):
        site.apply(pool(nodes="big[0-999]"))


def test_an_admin_only_field_may_keep_its_default(site, toy, monkeypatch):
    class Ranked(PoolSpec):
        priority = Number(default=1)
        admin_only = {"priority"}

    monkeypatch.setattr(platform("toy"), "pool_spec", Ranked)
    site.approve(site.file(pool(count=1), by="blue-dev"))
    site.apply(pool(priority=5))
    for spec in (pool("db", count=1, priority=2), pool(priority=1), pool(count=1, replace=True)):
        with pytest.raises(Invalid, match="Only an admin"):
            site.file(spec, by="blue-dev")


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"type": "vax"}, "type", "Choose one of"),
        ({"type": "git", "url": "/srv/site.git", "branch": "a b" * 99}, "branch", "200 characters"),
    ],
)
def test_a_bad_target_is_refused_at_its_field(site, fields, field, words):
    with pytest.raises(Invalid, match=words) as refusal:
        site.file({"kind": "target", "name": "new", **fields})
    assert field in refusal.value.detail["changes"][0]
