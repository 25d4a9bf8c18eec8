"""The stand-in against a recording of the real HSM."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest


def in_order(value, key=None):
    """HSM promises no order, except that of tags."""
    if isinstance(value, dict):
        return {name: in_order(item, name) for name, item in value.items()}
    if isinstance(value, list) and key != "tags":
        return sorted(map(in_order, value), key=lambda item: json.dumps(item, sort_keys=True))
    return value


def renamed(recording):
    """The same calls with other nodes and groups, so that canned answers could not pass."""
    return re.sub(r"(?i)(x)1000", r"\g<1>1234", recording).replace("blue", "teal").replace("EPYC", "Other")


@pytest.mark.parametrize("retold", [str, renamed])
def test_it_answers_as_the_real_hsm_did(hsm, reference, retold):
    for exchange in json.loads(retold((reference / "cray/hsm-transcript.json").read_text())):
        request, expected = exchange["request"], exchange["response"]
        url = hsm.url + request["path"].removeprefix("/hsm/v2") + f"?{request['query']}".rstrip("?")
        response = hsm.http.request(request["method"], url, json=request["body"])
        content_type = response.headers.get("Content-Type")
        body = response.data.decode() or None
        if body and "json" in content_type:
            body = json.loads(body)
        answer = {"status": response.status, "content_type": content_type, "body": body}
        assert in_order(answer) == in_order(expected), exchange["name"]


def test_of_two_rival_groups_exactly_one_gets_a_node(hsm):
    xnames = [f"x1c0s{slot}b0n0" for slot in range(20)]
    hsm.add_nodes(xnames)
    for label in ("blue", "red"):
        hsm.add_group(label, exclusiveGroup="tenants")

    def add_all(label):
        for xname in xnames:
            hsm.http.request("POST", f"{hsm.url}/groups/{label}/members", json={"id": xname})

    with ThreadPoolExecutor() as threads:
        list(threads.map(add_all, ("blue", "red")))
    assert sorted(hsm.members("blue") + hsm.members("red")) == sorted(xnames)
