import re
from dataclasses import replace

from django.core.files.uploadedfile import SimpleUploadedFile
from rest_framework.test import APIClient

from approvals import importing
from approvals.models import Request
from nodes.models import Node
from sync.types import target_types
from tests.fixtures.toy import pool


def test_a_token_is_shown_once_keeps_to_its_limits_and_can_be_revoked(site, toy, as_):
    member = as_("blue-dev")
    page = member.open("/account/tokens/").press("Make token", {"name": "pipeline", "read_only": "on"})
    secret = re.search(r"tnt_[\w-]+", page.text)[0]
    api = APIClient(headers={"Authorization": f"Bearer {secret}"})

    assert api.get("/api/v1/pools/").status_code == 200
    assert api.post("/api/v1/requests/", {"changes": [pool(count=1)]}).status_code == 403
    page = member.open("/account/tokens/")
    assert secret not in page.html
    assert "Last used just now" in page.text

    page.follow("Revoke").press("Revoke")
    assert api.get("/api/v1/pools/").status_code == 401


def upload(text):
    return {"file": SimpleUploadedFile("nodes.csv", text.encode())}


def test_an_import_lists_its_errors_by_row(site, as_):
    page = (
        as_("admin")
        .open("/import/")
        .press("Send request", upload("Name;CPUs\r\na1;8\r\n\r\na2;many\r\na 3;4\r\n"))
    )

    assert "Row 4 cpus: Give a whole number in digits alone" in page.text
    assert "Row 5 name:" in page.text
    assert not Request.objects.exists()


def test_an_import_is_previewed_and_then_filed(site, as_):
    form, text = as_("admin").open("/import/"), "name,rack\na1,r7\n"

    assert "Node a1 Rack r7" in form.press("Preview", upload(text)).text
    assert not Request.objects.exists()

    form.press("Send request", upload(text)).press("Approve")
    assert Node.objects.get().rack == "r7"


def test_some_formats_can_be_pasted(site, as_, monkeypatch):
    monkeypatch.setitem(importing.importers, "nodes", replace(importing.importers["nodes"], pasted=True))
    form = as_("admin").open("/import/")

    assert "Choose a file or paste the text" in form.press("Preview").text
    assert "Node a1" in form.press("Preview", {"text": "name\r\na1"}).text


def test_what_a_target_has_already_can_be_adopted(site, toy, as_, monkeypatch):
    found = {"Group old": [{"kind": "tenant", "name": "old"}, pool("old", "old", nodes="n1", adopt=True)]}
    monkeypatch.setattr(target_types["toy"], "adoptable", lambda target: found)

    page = as_("admin").open("/").follow("toy").press("Plan the adoption", {"found": "Group old"})

    assert "New tenant old, new pool old/old" in page.text
