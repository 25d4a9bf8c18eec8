"""A later release changes a spec. Each test stores the old form, migrates, and goes on with the new."""

import pytest
from django.core.management import CommandError, call_command
from django.db.migrations import Migration
from rest_framework import serializers

from approvals import actions, history, spec_migrations
from approvals.models import Request, Revision
from approvals.spec_migrations import AddSpecField, AlterSpecField, RemoveSpecField, RenameSpecField
from approvals.spec_migrations.missing import missing_operations, schema_after
from core.errors import Conflict
from core.fields import Name
from core.kinds import kinds
from core.models import Event
from core.specs import Spec
from tenants.kinds import QuotaSpec, TenantSpec
from tests.fixtures.toy import System, pool


@pytest.fixture
def upgrade(migrate_specs, monkeypatch):
    """`upgrade(operations, **fields)` gives the tenant's spec these fields, or with None takes one away."""

    def upgrade(*operations, **fields):
        monkeypatch.setattr(kinds["tenant"], "spec", type("TenantSpec", (TenantSpec,), fields))
        migrate_specs(*operations)
        call_command("migrate", verbosity=0)

    return upgrade


def blue(**fields):
    return {"kind": "tenant", "name": "blue", "members": {"blue-lead": "owner"}, **fields}


def spec(site):
    return {name: value for name, value in site.record("tenant", "blue").spec.items() if name != "members"}


def pending():
    return Request.objects.get(state="pending")


def undo(site, request):
    site.approve(history.undo(request, actor=site.user("admin")))


def test_after_a_rename_edits_history_undo_and_pending_requests_use_the_new_name(site, upgrade):
    site.apply(blue(description="First"))
    second = site.apply(blue(description="Second"))
    site.file(blue(description="Third"), by="blue-lead")
    upgrade(
        RenameSpecField("tenant", "description", "purpose"),
        description=None,
        purpose=serializers.CharField(required=False),
    )
    assert spec(site) == {"name": "blue", "purpose": "Second"}
    [newest, _] = history.versions(site.record("tenant", "blue"), site.user("admin"))
    assert newest["diff"] == [{"field": "purpose", "old": "First", "new": "Second"}]
    second.refresh_from_db()
    assert second.plan["changes"][0]["before"]["purpose"] == "First"

    assert pending().plan["changed_since"] == []
    site.approve(pending())  # with the digest that is stored now
    assert spec(site)["purpose"] == "Third"
    undo(site, second)
    assert spec(site)["purpose"] == "First"


def test_after_a_removal_a_record_can_be_edited_and_brought_back(site, upgrade):
    site.apply(blue(description="Climate"))
    removal = site.apply({"kind": "tenant", "name": "blue", "remove": True})
    site.apply({"kind": "tenant", "name": "red", "description": "Genomics"})
    upgrade(RemoveSpecField("tenant", "description"), description=None)
    site.apply({"kind": "tenant", "name": "red", "quota": {"nodes": 4}})
    undo(site, removal)
    assert spec(site) == {"name": "blue"}


def test_an_added_field_keeps_what_old_specs_meant_whatever_the_new_default_is(site, upgrade):
    first = [blue()]
    actions.file(first, actor=site.user("admin"), approve_now=True, idempotency_key="once")
    red = [{"kind": "tenant", "name": "red"}]
    edit, new = (
        site.file(blue(description="Climate")),
        actions.file(red, actor=site.user("admin"), idempotency_key="too"),
    )
    anew = site.file(blue(replace="true"))
    upgrade(
        AddSpecField("tenant", "billed", "boolean, always set", value=False),
        billed=serializers.BooleanField(default=True),
    )
    assert spec(site) == {"name": "blue", "billed": False}
    for request in (edit, new, anew):
        request.refresh_from_db()
        assert request.plan["changes"][0]["after"]["billed"] is False
    assert "billed" not in edit.specs[0]  # else it would take back a later change to the field
    assert actions.file(first, actor=site.user("admin"), idempotency_key="once").state == "approved"
    assert actions.file(red, actor=site.user("admin"), idempotency_key="too") == new


def test_a_nested_field_changes_only_where_its_parent_is(site, upgrade):
    site.apply(blue(quota={"nodes": 4, "gpus": 2}), {"kind": "tenant", "name": "red"})
    site.file(blue(quota=None))
    fields = {"gpus": None, "cards": serializers.IntegerField(), "hours": serializers.IntegerField(default=9)}
    upgrade(
        RenameSpecField("tenant", "quota.gpus", "cards"),
        AddSpecField("tenant", "quota.hours", "integer, always set", value=9),
        quota=type("Quota", (QuotaSpec,), fields)(required=False),
    )
    assert spec(site)["quota"] == {"nodes": 4, "cards": 2, "hours": 9}
    assert "quota" not in site.record("tenant", "red").spec
    site.approve(pending())
    assert "quota" not in spec(site)


def test_a_field_inside_each_item_of_a_list_or_a_map(site, upgrade, monkeypatch):
    item = type("Item", (Spec,), {"old": Name()})
    fields = {"listed": item(many=True), "mapped": serializers.DictField(child=item())}
    monkeypatch.setattr(kinds["tenant"], "spec", type("TenantSpec", (TenantSpec,), fields))
    site.apply(blue(listed=[{"old": "a"}, {"old": "b"}], mapped={"old": {"old": "c"}}))
    upgrade(*(RenameSpecField("tenant", f"{name}.*.old", "new") for name in ("listed", "mapped")))
    assert spec(site) == {
        "name": "blue",
        "listed": [{"new": "a"}, {"new": "b"}],
        "mapped": {"old": {"new": "c"}},
    }


def test_a_change_of_type_converts_each_value_once(site, upgrade):
    site.apply(blue(description="Climate"))
    site.file(blue(description="Weather"))
    upgrade(
        AlterSpecField("tenant", "description", "list of text", convert=lambda text: [text]),
        description=serializers.ListField(child=serializers.CharField(), required=False),
    )
    assert spec(site)["description"] == ["Climate"]
    site.approve(pending())
    assert spec(site)["description"] == ["Weather"]


def test_a_variant_is_told_by_the_type_that_its_target_had_then(site, toy_systems, hsm, migrate_specs):
    toy_systems["toy"] = System()
    hsm.add_nodes(["x3000c0s19b0n0"])
    site.add_tenants()
    target = {"kind": "target", "name": "toy", "offer": "all"}
    site.make_live(target | {"type": "toy"})
    site.make_live(pool(count=1))
    site.make_live({"kind": "pool", "tenant": "blue", "name": "web", "count": 2})
    site.make_live(pool(remove=True), target | {"remove": True})
    site.make_live(target | {"type": "hsm", "url": hsm.url})
    site.make_live(pool(count=1))

    migrate_specs(RenameSpecField("pool", "count", "size", variant="toy"))
    revisions = Revision.objects.filter(kind="pool", after__isnull=False).order_by("pk")
    assert [(one.after.get("size"), one.request.specs[0].get("size")) for one in revisions] == [
        (1, 1),
        (2, 2),
        (None, None),
    ]
    assert site.record("pool", "blue/web").spec["count"] == 1


def test_an_approval_lasts_through_an_upgrade_only_while_the_plan_is_the_same(site, upgrade):
    site.user("approver")
    site.apply({"kind": "rule", "name": "two", "approvals": 2, "kinds": ["tenant"]})
    same = site.approve(site.file({"kind": "tenant", "name": "red"}))
    changed = site.approve(site.file(blue(description="Climate")))
    upgrade(RemoveSpecField("tenant", "description"), description=None)
    call_command("migrate", verbosity=0)

    [event] = Event.objects.filter(action="request.replanned")
    assert event.request_id == changed.pk
    assert "must do so again" in event.message
    with pytest.raises(Conflict):  # from a page that was opened before the upgrade
        site.approve(changed, by="second-approver")
    assert site.approve(changed, by="second-approver").state == "pending"
    assert site.approve(same, by="second-approver").state == "approved"


def test_the_next_start_plans_again_what_a_crash_left(site, migrate_specs, monkeypatch):
    site.file(blue(description="Climate"))
    migrate_specs(RemoveSpecField("tenant", "description"))
    digest = pending().plan["digest"]
    with monkeypatch.context() as patch:
        patch.setattr(kinds["tenant"], "put", None)  # a fault in planning does not stop the portal's start
        call_command("migrate", verbosity=0)
    assert pending().plan["digest"] == digest
    call_command("migrate", verbosity=0)
    assert pending().plan["digest"] != digest


def test_a_migration_that_fails_changes_nothing(site, migrate_specs):
    site.apply(blue(description="Climate"))
    with pytest.raises(ValueError, match="Climate"):
        migrate_specs(
            RenameSpecField("tenant", "description", "purpose"),
            AlterSpecField("tenant", "purpose", "integer", convert=int),
        )
    assert spec(site) == {"name": "blue", "description": "Climate"}


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"description": None}, "RemoveSpecField('tenant', 'description')"),
        ({"billed": serializers.BooleanField(required=False)}, "AddSpecField('tenant', 'billed', 'boolean')"),
        ({"billed": serializers.BooleanField(default=True)}, "'boolean, always set', value=VALUE)"),
        (
            {"description": serializers.CharField(default="")},
            "'description', 'text, always set', value=VALUE)",
        ),
        ({"description": serializers.IntegerField(required=False)}, "'integer', convert=FUNCTION)"),
        ({"quota": type("Quota", (QuotaSpec,), {"gpus": None})(required=False)}, "('tenant', 'quota.gpus')"),
    ],
)
def test_lint_fails_when_a_field_changes_with_no_migration(monkeypatch, fields, advice):
    call_command("checkspecs")
    monkeypatch.setattr(kinds["tenant"], "spec", type("TenantSpec", (TenantSpec,), fields))
    with pytest.raises(CommandError) as raised:
        call_command("checkspecs")
    assert advice in str(raised.value)


def migration_of(source):
    migration = Migration("0001_change", "later_release")
    migration.operations = [
        eval(call, {"VALUE": "1", "FUNCTION": int, **vars(spec_migrations)}) for call in source
    ]
    return migration


OLD = {
    ("pool", "a"): {"count": "integer", "needs": "spec", "needs.gpus": "integer", "own": "text"},
    ("pool", "b"): {"count": "integer", "needs": "spec", "needs.gpus": "integer"},
}


def test_the_operations_that_lint_suggests_satisfy_it():
    new = {
        ("pool", "a"): {"count": "text, always set", "repeat": "text"},
        ("pool", "b"): {"count": "integer", "repeat": "text"},
        ("pool", "c"): {"count": "integer"},
        ("budget", ""): {"name": "text, always set"},
    }
    suggested = list(missing_operations(OLD, new))
    assert "AddSpecField('pool', 'repeat', 'text')" in suggested
    assert schema_after([migration_of(missing_operations({}, OLD)), migration_of(suggested)]) == new


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("AddSpecField('pool', 'at_end', 'text, always set')", "give a value"),
        ("AddSpecField('pool', 'depth', 'integer', value='ten')", "not of the type"),
        ("AddSpecField('pool', 'count', 'integer')", "exists already"),
        ("AddSpecField('pools', 'size', 'integer')", "no earlier migration"),
        ("AlterSpecField('pool', 'count', 'text')", "give a function"),
        ("RemoveSpecField('pool', 'own')", "only one variant has it"),
        ("RenameSpecField('pool', 'count', 'needs')", "must be free"),
        ("CreateSpec('pool', {}, variant='a')", "has created it"),
    ],
)
def test_lint_refuses_an_operation_that_would_leave_wrong_specs(call, message):
    with pytest.raises(ValueError, match=message):
        schema_after([migration_of(missing_operations({}, OLD)), migration_of([call])])
