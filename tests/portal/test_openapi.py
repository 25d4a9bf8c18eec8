"""The OpenAPI document, and a client that is generated from it."""

import importlib
import json
import subprocess
import sys

import pytest
from django.core.management import call_command

from core.kinds import kinds

pytestmark = pytest.mark.slow


def test_every_spec_and_reply_is_described(tmp_path):
    file = tmp_path / "schema.json"
    call_command("spectacular", "--validate", "--fail-on-warn", "--format=openapi-json", file=str(file))
    document = json.loads(file.read_text())
    described = document["components"]["schemas"]

    changes = [one for name, one in described.items() if name.endswith("Change")]
    assert {one["properties"]["kind"]["enum"][0] for one in changes} == kinds.keys()
    assert "namespaces" in described["KubernetesPoolChange"]["properties"]

    replies = [
        (f"{method} {path}", reply["content"]["application/json"]["schema"])
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
        for reply in operation["responses"].values()
        if "application/json" in reply.get("content", ())
    ]
    assert len(replies) > 100
    vague = [call for call, reply in replies if not {"$ref", "properties"} & reply.get("items", reply).keys()]
    assert vague == []


def test_a_generated_client_files_and_approves_a_request(portal, tmp_path, monkeypatch):
    admin = portal.account("boss", "admin")
    (tmp_path / "schema.json").write_text(admin.send("GET", "schema/?format=json").text)
    (tmp_path / "config.yaml").write_text("post_hooks: []")
    options = ["--path=schema.json", "--config=config.yaml", "--meta=none", "--output-path=generated"]
    subprocess.run(
        [sys.executable, "-m", "openapi_python_client", "generate", *options],
        cwd=tmp_path,
        check=True,
    )
    monkeypatch.syspath_prepend(tmp_path)
    models = importlib.import_module("generated.models")
    client = importlib.import_module("generated").AuthenticatedClient(portal.url, admin.token)

    def call(operation, *path, **options):
        return importlib.import_module(f"generated.api.api.{operation}").sync(*path, client=client, **options)

    def apply(**fields):
        tenant = models.TenantChange(kind=models.TenantChangeKind.TENANT, name="blue", **fields)
        filed = call("api_v1_requests_create", body=models.Filing(changes=[tenant], reason="A new team"))
        assert filed.state == "pending"
        approving = models.Approving(digest=filed.plan.digest)
        assert call("api_v1_requests_approve_create", filed.id, body=approving).state == "approved"

    apply(description="Ocean models", quota=models.QuotaSpec(nodes=4))
    apply(quota=models.QuotaSpec(gpus=8))  # the client sends no defaults for the fields that are left out
    assert "changes" in call("api_v1_requests_create", body=models.Filing(changes=[], reason="Nothing"))
    assert call("site_retrieve").frozen == ""
    [blue] = call("api_v1_tenants_list").results
    assert (blue.spec.description, blue.spec.quota.nodes, blue.spec.quota.gpus) == ("Ocean models", 4, 8)
