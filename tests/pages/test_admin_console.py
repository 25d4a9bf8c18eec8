import pytest
from django.apps import apps
from django.contrib import admin
from django.urls import reverse

from approvals.models import Request
from core.models import Event, Record, User
from nodes.models import Claim, Node
from tenants.models import Token
from tests.fixtures.toy import pool

pytestmark = pytest.mark.slow
OURS = [model for model in apps.get_models() if not model.__module__.startswith("django.")]


def url(model, view, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args)


def test_every_model_can_be_listed_searched_and_opened(site, toy, as_):
    site.make_live(pool(count=1))
    console = as_("admin")

    for model in OURS:
        assert admin.site.is_registered(model)
        assert console.open(url(model, "changelist")).status == 200, model
        assert console.open(url(model, "changelist") + "?q=blue").status == 200, model
        if first := model._default_manager.first():
            assert console.open(url(model, "change", first.pk)).status == 200, model


def test_a_change_is_validated_and_becomes_a_request(site, toy, as_):
    site.make_live(pool(count=1))
    record = site.record("pool", "blue/web")
    form = as_("admin").open(url(type(record), "change", record.pk))

    assert "only 8" in form.press("Send request", {"spec.count": "9"}).error_at("spec.count")
    page = form.press("Send request", {"spec.count": "2"})

    assert site.record("pool", "blue/web").spec["count"] == 1
    page.press("Approve")
    assert site.record("pool", "blue/web").spec["count"] == 2


def test_adding_a_node_is_a_request(site, as_):
    as_("admin").open(url(Node, "add")).press("Send request", {"spec.name": "spare1"})

    assert not Node.objects.exists()
    assert Request.objects.get().summary == "New node spare1"


def test_nothing_can_be_saved_or_deleted_directly(site, toy, as_):
    site.make_live(pool(count=1))
    console = as_("admin")
    models = [model for model in OURS if model is not User and model._default_manager.exists()]
    assert {Claim, Event, Record, Node} <= set(models)

    def everything():
        return {model: list(model._default_manager.order_by("pk").values()) for model in models}

    before = everything()
    for model in models:
        pk = model._default_manager.first().pk
        console.post(url(model, "delete", pk), {"post": "yes"})
        console.post(
            url(model, "changelist"), {"action": "delete_selected", "_selected_action": pk, "post": "yes"}
        )
        console.post(url(model, "change", pk), {"name": "x", "state": "ended", "_save": "", "reload": ""})
    assert everything() == before


def test_a_change_of_role_and_a_revocation_are_audited(site, as_):
    site.api("blue-dev")
    console, person = as_("admin"), site.user("blue-dev")

    console.post(url(User, "change", person.pk), {"role": "approver", "is_active": "on"})
    console.post(url(Token, "changelist"), {"action": "revoke", "_selected_action": Token.objects.get().pk})

    assert Event.objects.get(action="user.changed", actor="admin").detail["role"] == "approver"
    assert Event.objects.filter(action="token.revoked", actor="admin").exists()


def test_it_is_for_admins_alone(site, as_):
    assert as_("approver").open("/admin/core/record/").url.startswith("/login/")
