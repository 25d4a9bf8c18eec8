"""Backups that release 0.1 made, and what its API said of them. test_running_site.py wrote both."""

import copy
import gzip
import json
import re
from collections import Counter
from datetime import datetime, timedelta

import pytest
import schemathesis
from django.apps import apps
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import CommandError, call_command
from django.db import connection, models
from django.db.migrations.recorder import MigrationRecorder
from rest_framework.test import APIClient
from schemathesis.specs.openapi.checks import response_schema_conformance

from approvals import history
from approvals.models import Request, Revision
from approvals.spec_migrations import RenameSpecField
from capacity.models import Move
from core.kinds import kinds
from core.models import Record, Site, User
from nodes.models import Claim, Node, NodeName
from nodes.platforms import Members
from sync import actions, types
from sync.calls import Calls
from sync.follow_ups import follow_up
from sync.hooks import tick
from sync.models import Hold, Resource, Status, Target
from sync.reconciler import reconcile
from sync.rendering import render
from tenants import tokens
from tenants.models import GroupRole, Tenant
from tests.fixtures.portal import ON_POSTGRES
from tests.pages.visitor import Visitor
from tests.upgrade.answers import ALL, LATER_OPERATIONS, allow_for_replanning, losses
from tests.upgrade.old_site import FOLDER

pytestmark = pytest.mark.slow


def frozen(suffix):
    return gzip.decompress((FOLDER / f"{connection.vendor}.{suffix}.gz").read_bytes())


@pytest.fixture
def empty_database(site, request, tmp_path):
    """In place of the tests' own, which has today's tables."""
    name = tmp_path / "upgraded.sqlite3"
    if ON_POSTGRES:
        name = request.getfixturevalue("postgres_server").create_database().rpartition("/")[2]
    with pytest.MonkeyPatch.context() as patch:
        connection.close()
        patch.setitem(connection.settings_dict, "NAME", str(name))
        yield
        connection.close()


@pytest.fixture
def said(empty_database, site, clock, pg_programs, tmp_path):
    """Restores the site, which upgrades it, at the time of its backup. Gives the old release's answers."""
    recorded = json.loads(frozen("json"))
    clock.set(datetime.fromisoformat(recorded["at"]))
    (tmp_path / "backup").write_bytes(frozen("backup"))
    call_command("restore", tmp_path / "backup")
    actions.freeze("", actor=site.user("site-admin"))
    return recorded["answers"]


def test_all_is_there(said, site):
    kinds_then = {
        change["kind"] for one in said.values() for change in one.get("plan", {}).get("changes", ())
    }
    assert len(kinds_then) == 20
    assert kinds_then <= kinds.keys()

    api = APIClient()
    api.force_authenticate(site.user("site-admin"))
    now = {path: api.get(f"/api/v1/{path}").json() for path in said}
    allow_for_replanning(said, now)
    events = now[f"events/{ALL}"]
    assert [events["results"].pop()["action"] for _ in range(2)] == ["site.thawed", "site.frozen"]
    events["count"] -= 2
    assert list(losses(said, now)) == []

    browser = Visitor(site.user("site-admin")).client
    for one in (*Record.objects.all(), *Request.objects.all()):
        assert browser.get(one.get_absolute_url(), follow=True).status_code == 200


def test_every_answer_fits_the_openapi_document(said, site):
    admin = site.user("site-admin")
    headers = {"Authorization": f"Bearer {tokens.issue(admin, 'test', actor=admin)}", "Host": "localhost"}
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", WSGIHandler(), headers=headers)
    query = {"site/": {}, "usage/": {}, "availability/": {"target": "k8s", "count": 1}}
    for path in (*said, *query):
        pk = re.search(r"/(\d+)/", path)
        route = re.sub(r"/\d+/", "/{id}/", path.removesuffix(ALL))
        case = schema[f"/api/v1/{route}"]["GET"].Case(path_parameters=pk and {"id": pk[1]}, headers=headers)
        response = case.call_and_validate(params=query.get(path), checks=[response_schema_conformance])
        assert response.status_code == 200


def test_every_stored_spec_is_one_that_this_release_would_store(said):
    stored = [(kind.name, spec) for kind in kinds.values() for spec in kind.export()]
    for revision in Revision.objects.all():
        stored += [(revision.kind, spec) for spec in (revision.before, revision.after) if spec]
    for name, spec in stored:
        valid = kinds[name].spec_for(spec)().run_validation(spec)
        assert valid.keys() == spec.keys(), (name, spec)


@pytest.fixture
def writes(said, monkeypatch):
    """A stand-in for the targets, which shows each object as the old release last saw it."""
    owner, writes = Site.get().installation, []
    seen = {
        one.ref: types.Observed(
            one.observed,
            owner,
            one.remote_id,
            waiting=one.message if one.status == Status.WAITING else "",
            facts=one.facts,
        )
        for one in Resource.objects.filter(observed__isnull=False)
    }

    def read(session, resources):
        return {one.key: copy.deepcopy(seen[one.ref]) for one in resources if one.ref in seen}

    def write_all(session, edits):
        writes.extend(edits)
        return [None] * len(edits)

    monkeypatch.setattr(Calls, "_connect", lambda calls, session: None)
    monkeypatch.setattr("sync.reconciler.LINGER", 0)
    for type in types.resource_types.values():
        if type.sort is not types.Sort.LOCAL:
            monkeypatch.setattr(type, "read", read)
            monkeypatch.setattr(type, "write_all", write_all)
    return writes


def test_the_first_pass_changes_nothing(writes, site, clock):
    def state():
        return (
            list(Resource.objects.order_by("pk").values("ref", "generation", "wanted", "before", "status")),
            *(list(model.objects.order_by("pk").values()) for model in (Record, Claim, Move)),
        )

    before = state()
    clock.sleep(timedelta(minutes=1).total_seconds())
    render(list(Record.objects.values_list("pk", flat=True)))
    tick()
    follow_up()
    for target in Target.objects.all():
        reconcile(target.pk, full=True)
    site._assert_no_fault()
    assert writes == []
    assert state() == before


def test_its_pending_requests_and_undo_work(said, site):
    def nodes(key):
        return sorted(Members(site.record("pool", key)).wanted)

    pending = list(Request.objects.filter(state="pending"))
    assert len(pending) == 4
    for request in pending:
        for voided in request.approvals.exclude(digest=request.plan["digest"]) if LATER_OPERATIONS else ():
            site.approve(request, by=voided.approver.username)
        site.approve(request, by="site-admin")  # one of them has had the first of its two approvals
        assert request.state == "approved"
    assert site.record("tenant", "climate").memberships.get(username="climate-guest").role == "viewer"
    assert nodes("climate/staging") == ["worker8"]
    assert len(nodes("genomics/assembly")) == 4
    assert Claim.objects.get(evict=True).node.name == "worker6"

    for reason in ("Grow the viewer", "The trial is over"):
        lead = User.objects.get(username="climate-lead")
        site.approve(history.undo(Request.objects.get(reason=reason), actor=lead))
    assert nodes("climate/web") == ["worker2"]
    assert nodes("climate/trial") == ["worker4"]


@pytest.mark.parametrize(
    ("kind", "name"),
    [("target", "repair_drift"), ("node", "maintenance"), ("pool", "per_namespace"), ("project", "network")],
)
def test_an_operation_reaches_every_place_that_has_the_field(said, migrate_specs, kind, name):
    def places(key):
        """How often each JSON column of the whole database has it."""
        columns = [(model, field) for model in apps.get_models() for field in model._meta.local_fields]
        return +Counter(
            {
                str(field): json.dumps(list(model.objects.values_list(field.name))).count(f'"{key}":')
                for model, field in columns
                if isinstance(field, models.JSONField)
            }
        )

    before = places(name)
    assert len(before) >= 3
    migrate_specs(RenameSpecField(kind, name, "renamed"))
    assert (places(name), places("renamed")) == (Counter(), before)


def test_a_refused_backup_leaves_room_for_the_right_one(said, tmp_path, request):
    MigrationRecorder(connection).record_applied("portal", "9999_later")
    call_command("backup", tmp_path / "newer")
    connection.close()
    other = (
        request.getfixturevalue("postgres_server").create_database().rpartition("/")[2]
        if ON_POSTGRES
        else tmp_path / "other"
    )
    connection.settings_dict["NAME"] = str(other)  # `empty_database` puts the first name back

    with pytest.raises(CommandError, match="restore the backup from before the upgrade"):
        call_command("restore", *(tmp_path / "newer").iterdir())
    call_command("restore", tmp_path / "backup")
    assert Request.objects.filter(state="pending").count() == 4


def test_what_specs_said_is_in_the_new_tables(said):
    nodes, tenants = Node.objects.exclude(spec=None), Tenant.objects.all()
    names = {(node.pk, *pair) for node in nodes for pair in node.spec.get("names", {}).items()}
    groups = {(tenant.pk, *pair) for tenant in tenants for pair in tenant.spec.get("groups", {}).items()}
    assert names == set(NodeName.objects.values_list("node", "target_name", "name")) != set()
    assert groups == set(GroupRole.objects.values_list("tenant", "group", "role")) != set()
    assert Hold.objects.exclude(node=None).get().node.name in Hold.objects.exclude(node=None).get().subject
