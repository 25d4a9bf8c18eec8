"""Schemathesis sends what our own OpenAPI document allows, and what it forbids."""

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from core.listing import listings
from tenants import tokens
from tests.fixtures.toy import pool
from tests.safety.walk import is_repeat

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("examples", "thorough"), [(3, False), pytest.param(100, True, marks=pytest.mark.soak)]
)
def test_no_call_is_answered_with_a_500(site, toy, examples, thorough):
    site.make_live(pool(count=2))
    site.file(pool("db", count=1), by="blue-dev")
    admin = site.user("admin")
    headers = {"Authorization": f"Bearer {tokens.issue(admin, 'test', actor=admin)}", "Host": "localhost"}
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", WSGIHandler(), headers=headers)
    operations = [found.ok() for found in schema.get_all_operations()]
    assert len(operations) > 2 * len(listings)
    seen, faults = set(), []
    # Last, those that leave nothing for the others to work on.
    for operation in sorted(operations, key=lambda one: "stop-managing" in one.path):
        if not thorough and is_repeat(operation.path[1:].replace("{id}", "<int:pk>")):
            continue
        listing = listings.get(operation.path.split("/")[3])
        ids = list(listing.visible(admin).values_list("pk", flat=True)[:3]) if listing else []
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

        @settings(max_examples=examples, suppress_health_check=list(HealthCheck))
        @given(case=cases, pk=st.sampled_from([*ids, None]))
        def call(case, pk):
            if pk and case.path_parameters:
                case.path_parameters["id"] = pk
            status = case.call(headers=headers).status_code
            seen.add(status)
            if status >= 500:
                faults.append(case.as_curl_command())

        call()
    assert faults == []
    assert {200, 400} <= seen
