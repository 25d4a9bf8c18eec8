"""Whatever is sent to the API gets a refusal that says why, never a 500."""

import json
import random
from itertools import islice

import pytest
from rest_framework import serializers

from core.kinds import kinds
from core.listing import listings
from tests.safety import examples

pytestmark = pytest.mark.slow
ODD_VALUES = [
    *(
        None,
        True,
        -1,
        0,
        2**62,
        1e308,
        "",
        " ",
        "\0",
        "9" * 5000,
        "é" * 300,
        "a/../b",
        "{0}%s",
    ),
    *(
        "0001-01-01T00:00+14:00",
        "9999-12-31T23:59-14:00",
        [],
        [None],
        [[1]],
        {},
        {"": None},
        {"a": {"b": []}},
    ),
]


def post(client, path, text):
    client.raise_request_exception = False
    return client.post(f"/api/v1/{path}", text, content_type="application/json")


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100_000 + "]" * 100_000,
        '{"changes": [' + '{"a":' * 600 + "1" + "}" * 600 + "]}",
        '{"changes": [{"kind": "tenant", "name": "x", "quota": {"nodes": NaN}}]}',
        '{"changes": [{"kind": "tenant", "name": "x", "quota": {"nodes": 1e999}}]}',
        '{"changes": [' + "1" * 5000 + "]}",
        json.dumps({"\ud800": 1}),
        b"\xff\xfe",
        "null",
        "[]",
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_an_odd_body_is_refused(site, text):
    assert post(site.api("blue-dev"), "requests/", text).status_code == 400


def placements(field):
    """Ways to put a value at a field, or anywhere inside it."""
    yield lambda value: value
    if isinstance(field, serializers.Serializer):
        for name, inner in field.fields.items():
            yield from (lambda value, name=name, put=put: {name: put(value)} for put in placements(inner))
    elif isinstance(field, serializers.DictField):
        yield from (lambda value: {"DEFAULT.name": value}, lambda value: {str(value): "owner"})
    elif child := getattr(field, "child", None):
        yield from (lambda value, put=put: [put(value)] for put in placements(child))


@pytest.mark.parametrize("tries", [1, pytest.param(len(ODD_VALUES), marks=pytest.mark.soak)])
def test_no_value_in_any_field_of_any_kind_is_a_fault(site, tries):
    site.add_tenants()
    examples.page_panels(site)
    client, chance, faults = site.api("admin"), random.Random(1), []
    untried = kinds.keys() - {spec["kind"] for spec in examples.ALL}
    for spec in [*examples.ALL, *({"kind": kind, "name": "k1"} for kind in sorted(untried))]:
        for put in islice(placements(kinds[spec["kind"]].spec_for(spec)()), 1, None):
            for value in chance.sample(ODD_VALUES, tries):
                body = json.dumps({"changes": [spec | put(value)]})
                if (answer := post(client, "requests/?dry_run=true", body)).status_code not in (200, 400):
                    faults.append(f"{spec['kind']} {put(value)!a:.80}: {answer.exc_info[1]!r:.100}")
    assert not faults, "\n".join(faults)


def test_no_value_of_a_filter_is_a_fault(site):
    client, faults = site.api("admin"), []
    client.raise_request_exception = False
    values = ["9" * 30, "-1", "1.5", "%", "\0", "x" * 3000, "0001-01-01T00:00+14:00", "2027-13-01", "²"]
    for name, listing in listings.items():
        for parameter in [*(one.name for one in listing.filters), "q"]:
            faults += [
                (name, parameter, value[:30])
                for value in values
                if client.get(f"/api/v1/{name}/", {parameter: value}).status_code not in (200, 400)
            ]
    assert faults == []
