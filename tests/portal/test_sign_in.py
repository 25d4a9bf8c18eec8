"""Single sign-on against a real provider, throttling, and offboarding."""

from datetime import timedelta
from urllib.parse import urlsplit

import pytest
import requests
from django.test import Client
from django.utils import timezone

from core.models import Event, User
from portal.accounts.models import FailedSignIn, Identity
from sandbox import oidc
from sync import foreground
from tenants import access

BLUE = {"kind": "tenant", "name": "blue", "groups": {"blue team": "member", "blue leads": "owner"}}


@pytest.fixture(scope="module")
def running_provider(tmp_path_factory):
    with oidc.provider(tmp_path_factory.mktemp("oidc"), "http://testserver/login/oidc/callback/") as running:
        yield running


@pytest.fixture
def provider(running_provider, settings, site):
    settings.OIDC_ISSUER, settings.OIDC_CLIENT_SECRET = running_provider.issuer, running_provider.secret
    settings.OIDC_SITE_ROLES = {"operators": "admin", "committee": "approver"}
    return running_provider


def way_back(provider, browser, account, next="/pools/", **claims):
    """Sign in at the provider, and return the address to which it sends the browser back."""
    provider.set_claims(account, **claims)
    there = requests.Session()
    form = there.get(browser.get("/login/oidc/", {"next": next}).url).url
    fields = {
        "username": account,
        "password": provider.secret,
        "csrfmiddlewaretoken": there.cookies["csrftoken"],
    }
    onward = there.post(form, fields, allow_redirects=False).headers["Location"]
    back = urlsplit(there.get(provider.issuer + onward, allow_redirects=False).headers["Location"])
    return f"{back.path}?{back.query}"


def sign_in(provider, account, **claims):
    browser = Client()
    return browser.get(way_back(provider, browser, account, **claims))


def members(site):
    return access.members(site.record("tenant", "blue"))


def test_groups_give_roles_and_take_them_away(site, provider):
    site.apply(BLUE)
    response = sign_in(
        provider, "blue-lead", groups=["blue team", "blue leads", "committee"], email="l@example.org"
    )
    assert response.url == "/pools/"
    assert response.client.get("/pools/").status_code == 200
    person = site.user("blue-lead")
    assert (person.role, person.email, person.has_usable_password()) == ("approver", "l@example.org", False)
    assert members(site) == {"blue-lead": "owner"}

    sign_in(provider, "blue-lead", groups=["blue team"])
    assert (site.user("blue-lead").role, members(site)) == ("", {"blue-lead": "member"})
    assert [group.name for group in person.groups.all()] == ["blue team"]
    assert Event.objects.filter(action="tenant.ownerless").count() == 1

    sign_in(provider, "blue-lead")
    assert members(site) == {}


def test_a_tenants_groups_count_from_their_approval(site, provider):
    sign_in(provider, "blue-dev", groups="blue team")
    site.apply({"kind": "tenant", "name": "blue", "members": {"blue-lead": "owner"}})
    request = site.file(BLUE, by="blue-lead")
    assert "blue-dev" not in members(site)
    site.approve(request)
    assert members(site) == {"blue-dev": "member", "blue-lead": "owner"}
    site.apply(BLUE | {"groups": {}})
    assert members(site) == {"blue-lead": "owner"}


def test_roles_from_groups_lapse_for_tokens_too_until_a_sign_in(site, provider):
    site.apply(BLUE)
    claims = {"groups": ["blue team", "operators"]}
    sign_in(provider, "blue-dev", **claims)
    api = site.api("blue-dev")
    foreground.work_on_what_is_due()
    assert api.get("/api/v1/tenants/").json()["count"] == 1

    Identity.objects.update(lapses_at=timezone.now())
    foreground.work_on_what_is_due()
    assert api.get("/api/v1/tenants/").json()["count"] == 0
    assert not site.user("blue-dev").is_staff

    sign_in(provider, "blue-dev", **claims)
    assert api.get("/api/v1/tenants/").json()["count"] == 1


@pytest.mark.parametrize(
    ("name", "message"), [("ADMIN", "already named"), ("(console)", "no usable user name")]
)
def test_a_name_takes_over_no_account(site, provider, name, message):
    site.user("admin")
    response = sign_in(provider, "outsider", preferred_username=name)
    assert response.status_code == 403
    assert message in response.text
    assert not Identity.objects.exists()


def test_the_way_back_works_once_and_only_in_the_browser_that_set_out(provider):
    browser = Client()
    address = way_back(provider, browser, "blue-dev", next="https://elsewhere.example.org/")
    assert Client().get(address).status_code == 403
    assert browser.get(address).url == "/"
    assert browser.get(address).status_code == 403


def test_a_wrong_client_secret_and_a_provider_that_is_down_are_explained(provider, settings):
    settings.OIDC_CLIENT_SECRET = "wrong"
    assert "did not confirm" in sign_in(provider, "blue-dev").text
    settings.OIDC_ISSUER = f"{provider.issuer}/gone"
    assert Client().get("/login/oidc/").status_code == 502


def test_offboarding_ends_all_access_and_flags_the_tenant(site, provider):
    site.add_tenants()
    site.apply({"kind": "tenant", "name": "red", "groups": {"red team": "member"}})
    browser = sign_in(provider, "blue-lead", groups=["red team", "committee"]).client
    token, pending = site.api("blue-lead"), site.file({"kind": "tenant", "name": "more"}, by="blue-lead")
    leaver = {"username": "blue-lead"}

    assert site.api("approver").post("/api/v1/users/offboard/", leaver).status_code == 403
    assert site.api("admin").post("/api/v1/users/offboard/", leaver).json() == {"ownerless": ["blue"]}

    assert browser.get("/pools/").status_code == 302
    assert token.get("/api/v1/tenants/").status_code == 401
    assert "closed" in sign_in(provider, "blue-lead", groups=["red team"]).text
    assert "blue-lead" not in members(site) | access.members(site.record("tenant", "red"))
    pending.refresh_from_db()
    assert pending.state == "rejected"
    browser.force_login(site.user("admin"))
    assert "Tenants without an owner" in browser.get("/").text


def test_the_offboarding_page_is_all_or_nothing(site, client):
    admin, leaver = site.user("admin"), site.user("blue-dev")
    client.force_login(admin)
    assert (
        "yourself" in client.post("/users/offboard/", {"selected": [leaver.pk, admin.pk], "back": "/"}).text
    )
    assert site.user("blue-dev").is_active
    client.post("/users/offboard/", {"selected": leaver.pk, "back": "/"})
    assert not site.user("blue-dev").is_active


def attempt(password, name="admin", address="192.0.2.1", **headers):
    return Client().post("/login/", {"username": name, "password": password}, REMOTE_ADDR=address, **headers)


@pytest.mark.django_db
def test_failed_sign_ins_are_throttled():
    User.objects.create_superuser("admin", password="right")
    for number in range(5):
        assert "Too many" not in attempt("wrong", HTTP_X_FORWARDED_FOR=f"198.51.100.{number}").text
    assert "Too many" in attempt("right").text
    through_console = Client().post("/admin/login/", {"username": "admin", "password": "right"})
    assert through_console.url == "/login/"
    assert attempt("right", address="192.0.2.2").status_code == 302

    FailedSignIn.objects.update(at=timezone.now() - timedelta(minutes=16))
    assert attempt("right").status_code == 302


@pytest.mark.django_db
def test_guesses_spread_over_names_are_throttled():
    for number in range(50):
        attempt("wrong", name=f"name{number}")
    assert "Too many" in attempt("wrong", name="another").text
