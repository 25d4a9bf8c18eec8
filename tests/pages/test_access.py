"""Every address that the pages have, tried by people who should get nothing from it."""

import re

import pytest
from django.test import Client
from django.urls import URLPattern

from core.models import Event
from nodes.models import Node
from portal import urls
from sync.models import Resource
from tests.fixtures.toy import pool

pytestmark = pytest.mark.slow


@pytest.fixture
def addresses(site, toy):
    """Each route, filled in with every one of blue's ids that might fit it."""
    site.make_live(pool("secret", nodes="n[1-2]", drain=True))
    site.until(site.apply(pool("secret", nodes="n1")), "waiting")
    ids = {
        "requests": [site.file(pool("secret-too", count=1), by="blue-dev").pk],
        "records": [
            site.record(*key).pk for key in (("pool", "blue/secret"), ("tenant", "blue"), ("target", "toy"))
        ],
        "nodes": [Node.objects.get(name="n1").pk],
        "steps": [Resource.objects.get(type="step").pk],
    }
    words = {"kind": "pool", "key": "blue/secret", "path": "pool", "username": "blue-dev", "name": "nodes"}
    return [
        "/"
        + re.sub(r"<\w+:(\w+)>", lambda part, pk=pk: str(words.get(part[1], pk)), route)
        + f"?selected={pk}&q=sec"
        for route in (
            str(one.pattern) for one in urls.urlpatterns if isinstance(one, URLPattern) and one.name
        )
        for pk in ids.get(route.partition("/")[0], [1])
        if not re.search("log(in|out)", route)
    ]


def test_another_tenants_member_sees_and_changes_nothing(addresses, as_):
    outsider, events = as_("red-lead"), Event.objects.count()
    values = {"back": "/", "reason": "x", "duration": "4", "text": "x", "why": "x", "name": "x"}

    for url in addresses:
        for page in (outsider.open(url), outsider.post(url, values)):
            assert "secret" not in page.text, url
            assert "blue" not in page.text, url
    assert Event.objects.count() == events


def test_a_viewer_changes_nothing(addresses, as_):
    viewer, events = as_("blue-viewer"), Event.objects.count()

    for url in addresses:
        viewer.post(
            url,
            {"back": "/", "reason": "x", "duration": "4", "text": "x", "name": "secret", "spec.count": "1"},
        )
    assert Event.objects.count() == events


def test_every_page_opens_for_an_admin_and_a_get_changes_nothing(addresses, as_):
    admin, events = as_("admin"), Event.objects.count()

    assert {admin.open(url).status for url in addresses} <= {200, 404, 405, 409}
    assert Event.objects.count() == events


def test_nothing_is_shown_before_signing_in(addresses):
    for url in (*addresses, "/admin/"):
        response = Client().get(url, follow=True)
        assert response.wsgi_request.path == "/login/", url
