import pytest
from django.contrib.auth.models import Group

from approvals import actions, history
from core.errors import Conflict, Forbidden
from core.models import Record
from tests.fixtures.toy import pool


def rule(name, approvals, **fields):
    return {"kind": "rule", "name": name, "approvals": approvals, **fields}


def join(site, group, *names):
    Group.objects.get_or_create(name=group)[0].user_set.add(*map(site.user, names))


def test_a_rule_approves_at_once_only_what_it_describes(world, four, clock):
    site, limits = world.site, {"nodes": 2, "gpus": 0, "days": 7}
    four.add("gpu", gpus=1)
    world["other"].add("o1")
    world.connect("other")
    world.survey()
    site.apply(rule("small", 0, kinds=["pool"], targets=["toy"], tenants=["blue"], at_most=limits))
    week = {"ends": clock.day(6)}
    for specs in (
        [pool(count=3, **week)],
        [pool("a", count=2, **week), pool("b", count=1, **week)],
        [pool(count=1)],
        [pool(count=1, ends=clock.day(8))],
        [pool(nodes="gpu", **week)],
        [pool(count=1, **week) | {"target": "other"}],
        [pool("db", "red", count=1, **week)],
        [pool(count=1, **week), {"kind": "tenant", "name": "blue", "description": "More."}],
    ):
        assert site.file(*specs).state == "pending"
    request = site.file(pool(count=2, **week), by="blue-dev")
    assert (request.state, request.plan["policy"]["rule"]) == ("approved", "small")
    assert world.events("request.approved")[-1].message == "By the rule small."
    clock.go_to(5)
    assert site.file(pool(ends=clock.day(10)), by="blue-dev").state == "pending"  # renewals add up


def test_what_no_rule_may_approve(world, four, clock):
    site = world.site
    world.do(pool(count=2), pool("db", "red", nodes="n3"), pool("old", "red", nodes="n4", ends=clock.day(1)))
    world.do(rule("anything", 0, kinds=["pool", "tenant", "rule"]))
    four.working.add("n4")
    clock.go_to(2)
    world.settle()
    for by, specs, why in [
        ("blue-lead", [pool(remove=True)], "destructive"),
        ("blue-lead", [pool(count=0)], "destructive"),
        ("blue-lead", [{"kind": "tenant", "name": "blue", "quota": {"nodes": 99}}], "quota"),
        ("blue-lead", [pool(count=3)], "another tenant's nodes"),
        ("approver", [pool(count=1)], "another tenant's nodes"),
        ("admin", [pool(nodes="n1"), pool("db", "red", nodes="n[2-3]")], "another tenant's nodes"),
        ("admin", [rule("more", 0, kinds=["target"])], "the rules"),
    ]:
        request = site.file(*specs, by=by)
        assert (request.state, why in request.plan["policy"]["overruled"]) == ("pending", True)
    assert site.file(pool(count=1), by="blue-dev").state == "approved"


def test_a_rule_can_need_several_approvers_from_a_group(world, four):
    site = world.site
    join(site, "hpc", "approver", "second-approver", "red-lead")
    site.apply(rule("large", 2, groups=["hpc"], at_least={"nodes": 3}), rule("any", 0, kinds=["pool"]))
    request = site.file(pool(count=3), by="blue-dev")

    def awaited():
        return site.api("blue-dev").get(f"/api/v1/requests/{request.pk}/").json()["awaited"]

    assert awaited() == ["2 approvers from hpc"]
    for outsider in ("admin", "red-lead"):
        with pytest.raises(Forbidden):
            site.approve(request, by=outsider)
    site.approve(site.approve(request))
    assert (request.state, awaited()) == ("pending", ["1 approver from hpc"])
    actions.edit(request, [pool(count=4)], "", actor=request.requester)
    assert awaited() == ["2 approvers from hpc"]
    site.approve(site.approve(request), by="second-approver")
    assert (request.state, awaited(), len(world.nodes())) == ("approved", [], 4)


def test_each_change_of_a_request_brings_its_own_rule(world, four):
    site = world.site
    join(site, "blue-staff", "approver")
    site.apply(
        rule("blue", 1, tenants=["blue"], groups=["blue-staff"]),
        rule("red", 1, tenants=["red"], people=["second-approver"]),
    )
    request = site.approve(site.file(pool(count=1), pool("db", "red", count=1)))
    assert request.state == "pending"
    assert site.approve(request, by="second-approver").state == "approved"


def test_a_request_is_not_judged_by_its_own_rules_and_none_locks_the_admins_out(world, four):
    site = world.site
    assert "has 0 to choose from" in site.notes(site.apply(rule("strict", 2, groups=["nobody"])))
    request = site.file({"kind": "rule", "name": "strict", "remove": True}, pool(count=1))
    assert request.plan["policy"]["rule"] == "strict"
    assert site.apply({"kind": "rule", "name": "strict", "remove": True}).state == "approved"
    assert "must name the kinds" in world.refusal(rule("open", 0))
    assert "Only an admin" in world.refusal(rule("mine", 0, kinds=["pool"]), by="approver")


def test_a_record_shows_its_versions_to_its_own_tenant(world, four):
    for spec in (pool(count=3), pool(remove=True), pool(count=1), pool(count=1), pool(count=2)):
        world.do(spec, by="blue-dev")
    url = f"/api/v1/pools/{world.row()['id']}/versions/"
    newest, first = world.site.api("blue-viewer").get(url).json()["results"]
    assert (newest["version"], newest["diff"]) == (2, [{"field": "count", "old": 1, "new": 2}])
    assert (first["version"], first["spec"]["count"]) == (1, 1)
    assert world.site.api("red-lead").get(url).status_code == 404


def undo(world, request, by="blue-dev"):
    inverse = history.undo(request, actor=world.site.user(by))
    assert inverse.state == "pending"
    world.site.approve(inverse)
    world.settle()
    return inverse


def test_undo_takes_back_one_request_and_keeps_later_changes(world, four, clock):
    made = world.do(pool(count=1))
    grown = world.do(pool(nodes="n[1-3]", needs={"cpus": 2}))
    world.do(pool(ends=clock.day(9)))
    undo(world, grown)
    assert world.row()["spec"] | {"kind": "pool"} == pool(count=1, ends=clock.day(9))
    with pytest.raises(Conflict, match="Nothing is left to undo"):
        undo(world, grown)
    removal = undo(world, made)
    assert four.pool("blue/web") == []
    assert "does not come back" in undo(world, removal).reason
    assert four.pool("blue/web") == ["n1"]


def test_undo_says_what_it_overwrites(world, four):
    world.do(pool(count=3))
    shrunk = world.do(pool(count=2))
    world.do(pool(count=1))
    reason = undo(world, shrunk).reason
    assert ("A later change to the pool blue/web is lost: count" in reason, "other nodes" in reason) == (
        True,
        True,
    )


def test_undo_brings_a_tenant_back_with_its_records(world, four):
    world.do(pool(count=1))
    undo(world, world.do({"kind": "tenant", "name": "blue", "remove": True}), by="admin")
    assert (four.pool("blue/web"), Record.objects.filter(tenant__name="blue").count()) == (["n1"], 2)


def test_only_those_who_could_ask_for_it_can_undo(world, four):
    both, own = world.do(pool("a", count=1), pool("db", "red", count=1)), world.do(pool(count=1))
    for user, request, status in (
        ("blue-lead", both, 403),
        ("red-lead", own, 404),
        ("blue-viewer", own, 400),
        ("blue-dev", world.site.file(pool(count=2)), 409),
    ):
        assert world.site.api(user).post(f"/api/v1/requests/{request.pk}/undo/").status_code == status
