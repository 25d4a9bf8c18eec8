"""Pools as TAPMS Tenants, on the real API server with HPE's CRD. The operator is a stand-in."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals import drift
from core.errors import Invalid, explain
from core.models import Event
from nodes.models import Claim, Sighting
from platforms.cray.tenant_object import TenantObject
from sandbox.cray.tapms import TENANTS
from sync import actions
from sync.clients import client_for
from sync.models import Resource
from tests.fixtures.cray import COMPUTE, EXCLUSIVE, LOGIN, pool
from tests.fixtures.toy import System
from tests.fixtures.toy import pool as toy_pool


def writes():
    return list(
        Event.objects.filter(action="resource.written").order_by("pk").values_list("detail", flat=True)
    )


def test_a_tenant_grows_shrinks_to_nothing_and_is_removed(site, csm):
    request = site.make_live(pool(count=2, login_count=1), by="blue-lead")
    assert "powers off 3 nodes: x3000c0s19b[0-1]n0,x3000c0s32b0n0." in site.notes(request)
    assert request.plan["confirm"] == "hpc"
    assert csm.xnames() == {"compute": COMPUTE[:2], "application": LOGIN[:1]}
    assert csm.hsm.groups()["blue"]["tags"] == [f"{csm.prefix}-blue"]

    site.sync()
    assert [write["type"] for write in writes()] == ["tapms-tenant"]
    assert not Sighting.objects.filter(role="Compute").exclude(reserved="").exists()

    request = site.make_live(pool(count=3, login_count=0))
    assert "powers off 2 nodes: x3000c0s19b2n0,x3000c0s32b0n0." in site.notes(request)
    assert (csm.xnames(), csm.hsm.members("blue")) == ({"compute": COMPUTE[:3]}, COMPUTE[:3])

    site.make_live(pool(count=0))
    assert csm.hsm.members("blue") == []
    assert csm.namespaces() == ["blue", "blue-slurm", "blue-user"]

    request = site.make_live(pool(remove=True))
    assert f"{csm.prefix}-blue-user with all that they hold" in site.notes(request)
    assert (csm.tenant(), csm.hsm.groups(), csm.namespaces()) == (None, {}, [])
    assert not Resource.objects.exclude(type="connection").exists()
    assert not Claim.objects.exclude(state="ended").exists()


def test_each_release_gets_its_api_version_and_an_upgrade_keeps_the_tenant(site, csm):
    uids = set()
    for count, (release, version) in enumerate(
        {"1.3": "v1alpha1", "1.5": "v1alpha2", "1.6": "v1alpha3"}.items(), 1
    ):
        request = site.make_live(csm.target(csm=release), pool(count=count))
        assert csm.operators.webhook.versions["system:serviceaccount:tenantry:tenantry"] == version
        assert ("powers off" in site.notes(request)) == (release == "1.5")
        uids.add(csm.tenant()["metadata"]["uid"])
    assert len(uids) == 1


def test_a_moved_node_joins_its_new_tenant_only_when_hsm_shows_it_gone(site, csm):
    site.make_live(pool(nodes=COMPUTE[:2]), pool("red", nodes=COMPUTE[2]))
    # This group's copy of the node outlives the move, as when the operator's call to HSM is lost.
    csm.operators.tapms.change_groups = lambda *arguments: None
    request = site.apply(pool(nodes=COMPUTE[1]), pool("red", nodes=[COMPUTE[0], COMPUTE[2]]))
    site.until(request, "failed")
    assert f"HSM's group blue also holds {COMPUTE[0]}" in site.reasons()
    assert csm.xnames("red") == {"compute": [COMPUTE[2]]}

    del csm.operators.tapms.change_groups
    csm.hsm("DELETE", f"/groups/blue/members/{COMPUTE[0]}")
    site.until(request)
    assert csm.hsm.members("red") == [COMPUTE[0], COMPUTE[2]]


def test_a_node_that_serves_another_platform_is_parked_until_it_returns(site, csm, toy_systems):
    elsewhere = toy_systems["toy"] = System(size=0)
    elsewhere.add("w1", serial=f"SN-{COMPUTE[0]}")
    site.make_live(pool(nodes=COMPUTE[:2]))
    site.make_live({"kind": "target", "name": "toy", "type": "toy", "offer": "all"})

    csm.finish(site.apply(pool(nodes=COMPUTE[1]), toy_pool(tenant="red", nodes="w1")))
    assert (csm.hsm.members("tenantry-parked"), csm.hsm.members("blue")) == ([COMPUTE[0]], [COMPUTE[1]])

    csm.finish(site.apply(pool(nodes=COMPUTE[:2]), toy_pool(tenant="red", remove=True)))
    assert (list(csm.hsm.groups()), csm.hsm.members("blue")) == (["blue"], COMPUTE[:2])


def test_the_end_of_a_lease_powers_nothing_off_unconfirmed_and_keeps_the_namespaces(site, csm):
    site.make_live(pool(count=1))
    site.apply(pool(ends=(timezone.now() + timedelta(seconds=3)).isoformat()))
    drain = csm.step("Drain 1 node of blue/hpc")
    assert csm.hsm.members("blue") == COMPUTE[:1]
    csm.confirm(drain)
    site.until(lambda: not Claim.objects.exclude(state="ended").exists())
    assert (csm.hsm.members("blue"), len(csm.namespaces())) == ([], 3)


def test_the_operators_group_is_read_and_never_written(site, csm, client):
    site.make_live(pool(count=2))
    csm.hsm("DELETE", f"/groups/blue/members/{COMPUTE[0]}")
    csm.hsm("POST", "/groups/blue/members", {"id": COMPUTE[5]})
    site.sync()
    assert f"lacks {COMPUTE[0]} and also holds {COMPUTE[5]}" in site.reasons()
    site.sync()
    assert site.status(site.record("pool", "blue/hpc")) == "drifted"
    assert Event.objects.filter(action="resource.drifted").count() == 1
    assert csm.hsm.members("blue") == [COMPUTE[1], COMPUTE[5]]

    client.force_login(site.user("blue-viewer"))
    page = client.get(site.record("tenant", "blue").get_absolute_url()).text
    for shown in (
        f"├── {csm.prefix}-blue-slurm",
        csm.tenant()["metadata"]["uid"],
        "Not in the pool, but in blue",
    ):
        assert shown in page

    site.until(site.approve(drift.accept(site.record("pool", "blue/hpc"), actor=site.user("admin"))))
    assert csm.xnames() == {"compute": [COMPUTE[1], COMPUTE[5]]}


def test_drift_is_repaired_unless_that_powers_nodes_off(site, csm):
    site.make_live(pool(count=2))
    (entry,) = csm.tenant()["spec"]["tenantresources"]
    csm.edit_tenant(tenantresources=[entry | {"xnames": COMPUTE[:1]}])
    site.sync()
    assert csm.xnames() == {"compute": COMPUTE[:2]}

    record = site.record("pool", "blue/hpc")
    site.until(record)
    csm.edit_tenant(tenantresources=[entry | {"xnames": COMPUTE[:3]}])
    site.sync()
    assert f"would power off {COMPUTE[2]}" in site.reasons()
    assert csm.xnames() == {"compute": COMPUTE[:3]}
    actions.retry(record, actor=site.user("admin"))
    site.until(record)
    assert csm.xnames() == {"compute": COMPUTE[:2]}


def test_a_stalled_tenant_fails_with_what_hsm_holds_and_its_leftovers_are_named(site, csm, monkeypatch):
    monkeypatch.setattr(TenantObject, "timeout_seconds", 0)
    csm.operators.tapms.stalled = True
    request = site.apply(pool(count=2))
    site.until(lambda: "blue" in csm.hsm.groups())
    site.sync()
    site.until(lambda: "HSM's group blue holds x3000c0s19b[0-1]n0" in site.reasons())
    assert site.status(request) == "failed"

    request = site.apply(pool(remove=True))
    site.until(lambda: "cray hsm groups delete blue" in site.reasons())
    assert Claim.objects.filter(state="releasing").count() == 2
    csm.hsm("DELETE", "/groups/blue")
    site.until(request)


def test_a_denial_is_final_and_an_unreachable_webhook_is_tried_again(site, csm):
    webhook = csm.operators.webhook
    webhook.unreachable = True
    request = site.apply(pool(count=1))
    site.until(lambda: "failed calling webhook" in site.reasons())
    assert site.status(request) == "waiting"

    webhook.unreachable, webhook.hook_failure = False, 'Post "https://hook/?key=s3cret": connection refused'
    site.until(lambda: "webhook can't reach" in site.reasons())
    assert (site.status(request), "s3cret" in site.reasons()) == ("waiting", False)

    webhook.hook_failure = "no budget this quarter"
    site.until(request, "failed")
    assert "denied the request: no budget this quarter" in site.reasons()
    webhook.hook_failure = ""
    site.sync()
    assert csm.tenant() is None


def test_a_write_waits_for_a_webhook_that_is_slower_than_other_calls_may_be(site, csm, monkeypatch):
    verdict = csm.operators.webhook.verdict
    csm.operators.webhook.verdict = lambda tenant: time.sleep(1.2) or verdict(tenant)
    monkeypatch.setattr(client_for(site.record("target", "k8s")), "timeout", 1)
    site.apply(pool(count=1))
    site.until(lambda: csm.tenant() or "in time" in site.reasons())
    assert csm.tenant()
    del csm.operators.webhook.verdict


def test_a_label_taken_since_the_plan_stops_the_tenant(site, csm):
    request = site.apply(pool(count=1))
    csm.hsm.add_group("blue", COMPUTE[7:])
    site.until(request, "failed")
    assert csm.tenant() is None
    site.make_live(pool(remove=True))
    assert csm.hsm.members("blue") == COMPUTE[7:]


def test_what_tapms_would_stall_on_is_refused_at_its_field(site, csm):
    csm.hsm.add_group("taken", COMPUTE[7:], exclusiveGroup=EXCLUSIVE)
    site.sync()
    site.apply({"kind": "tenant", "name": "deep-sea"}, pool(count=1))
    for field, spec in [
        ("tapms_name", pool("deep-sea", count=1)),
        ("tapms_name", pool(name="second", count=1, group="other")),
        ("tapms_name", pool(tapms_name="other")),
        ("namespaces", pool("red", count=1, namespaces=[])),
        ("namespaces", pool("red", count=1, namespaces=["my-jobs"])),
        ("namespaces", pool("red", count=1, namespaces=["a" * 50])),
        ("count", pool("red", count=0)),
        ("group", pool("red", count=1, group="taken")),
        ("group", pool("red", count=1, group="blue")),
        ("group", pool(group="other")),
        ("tapms_prefix", csm.target(tapms_prefix="other")),
        ("tapms", csm.target(tapms=None)),
    ]:
        with pytest.raises(Invalid) as refusal:
            site.file(spec)
        assert explain(refusal.value).startswith(f"changes.0.{field}:")
    assert "Deletes the namespace" in site.notes(site.file(pool(namespaces=["slurm"])))


def test_a_namespace_of_another_record_is_not_handed_to_tapms(site, csm):
    theirs = {"kind": "namespace", "tenant": csm.prefix, "name": "red-slurm", "target": "k8s"}
    site.apply({"kind": "tenant", "name": csm.prefix}, theirs | {"resource_quota": {"requests.cpu": "8"}})
    with pytest.raises(Invalid, match="red-slurm is taken"):
        site.file(pool("red", count=1))


def test_letting_go_leaves_the_tenant_without_our_mark(site, csm):
    site.make_live(pool(count=1))
    before = csm.tenant()
    actions.stop_managing(site.record("pool", "blue/hpc"), actor=site.user("admin"))
    site.sync()
    after = csm.api.get(f"{TENANTS}/{csm.prefix}-blue")
    assert (after["spec"], after["metadata"].get("annotations")) == (before["spec"], None)
