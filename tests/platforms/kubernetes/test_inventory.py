import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from platforms.kubernetes import ansible
from platforms.kubernetes.ansible import InventoryError


def labels_in(text):
    return {name: host.labels for name, host in ansible.read(text.encode()).items()}


@pytest.mark.parametrize("name", ["01-basic", "03-ranges", "04-group-vars", "05-children", "06-repeats"])
def test_agrees_with_ansible(reference, name):
    folder = reference / "kubernetes" / "inventories"
    listed = json.loads((folder / f"{name}.expected.json").read_text())
    variables = listed.pop("_meta")["hostvars"]
    expected = {}
    for host in (host for group in listed.values() for host in group.get("hosts", ())):
        labels = variables.get(host, {}).get("k8s_labels", {})
        expected[host.lower()] = json.loads(labels) if isinstance(labels, str) else labels
    assert labels_in((folder / f"{name}.ini").read_text()) == expected


def test_keeps_what_was_typed_or_refuses_with_the_line(reference):
    lines = (reference / "kubernetes" / "inventories" / "02-quoting.ini").read_text().splitlines()
    with pytest.raises(InventoryError) as raised:
        labels_in("\n".join(lines))
    refused = [int(problem.split(":")[0].split()[1]) for problem in str(raised.value).splitlines()]
    assert [lines[number - 1].split()[0] for number in refused] == ["unquoted", "jsonnull", "hashed"]
    assert labels_in("\n".join(line for number, line in enumerate(lines, 1) if number not in refused)) == {
        "swapped": {"rack": "r1"},
        "escaped": {"rack": "r1"},
        "jsonbool": {"gpu": "true"},
        "pybool": {"gpu": "True"},
        "number": {"slots": "4", "fw": "1.10"},
        "cut": {},
        "twice": {"b": "2"},
        "templated": {"name": "templated"},
        "scalars": {},
    }


def test_yaml_follows_the_same_rules():
    text = """
    all:
      vars: {k8s_labels: {from: all}}
      hosts: {loose: }
      children:
        zeta: {hosts: {both: }, vars: {k8s_labels: {from: zeta}}}
        alpha:
          vars: &shared {k8s_labels: {from: alpha}}
          hosts:
            both:
            w[08:09]: {k8s_labels: {fw: 1.10, id: 0302, mylabel: yes}}
    other: {hosts: {merged: {<<: *shared}}}
    """
    typed = {"fw": "1.10", "id": "0302", "mylabel": "yes"}
    inherited = {"loose": {"from": "all"}, "both": {"from": "zeta"}, "merged": {"from": "alpha"}}
    assert labels_in(text) == inherited | {"w08": typed, "w09": typed}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "no hosts"),
        ("# nothing\n[workers]\n", "no hosts"),
        ("---\n", "no hosts"),
        ("[workers\nw1", "Line 1"),
        ('[a]\nw1 k8s_labels=\'{"a": 1}', "Line 2: A quote"),
        ('[a]\nw1 k8s_labels={"a": "b"}', "Line 2: .* name=value"),
        ("[a]\nw1\n[b:vars]\nx=1", "Line 3: the group b"),
        ("[a:children]\nb\n[b:children]\na", "contain each other"),
        ("w[1:999999999]", "more than 250,000"),
        ("w[9:1]", "backwards"),
        ("w[1-3]", "worker.01:40."),
        ('w1 k8s_labels=\'{"a": "{{ rack }}"}\'', "template"),
        ('w1 k8s_labels=\'{"kubernetes.io/hostname": "x"}\'', "managed by"),
        ('W1 k8s_labels=\'{"a": "1"}\'\nw1', "capitals"),
        ("all:\n  hosts:\n    w1:\n      k8s_labels: {a: }", "Line 4: The label a"),
        ("all:\n  hosts: [w1]", "Line 2: hosts must"),
        ("all:\n  host:\n    w1:", "Line 2: A group holds"),
    ],
)
def test_a_broken_file_is_refused(text, problem):
    with pytest.raises(InventoryError, match=problem):
        labels_in(text)


words = st.from_regex(r"[a-z0-9]([a-z0-9.-]{0,5}[a-z0-9])?", fullmatch=True)


@given(
    st.dictionaries(words, st.dictionaries(words, words | st.just(""), max_size=3), min_size=1, max_size=4)
)
def test_an_export_reads_back(hosts):
    assert labels_in(ansible.write_ini(hosts)) == labels_in(ansible.write_yaml(hosts)) == hosts


PIECES = [
    "[a]",
    "[a:vars]",
    "[a:children]",
    "w",
    "[1:2]",
    " k8s_labels=",
    "all:",
    " hosts:",
    "1",
    *"\n\n {}'\":#\\\0*",
]


@given(st.lists(st.sampled_from(PIECES)))
def test_any_text_is_read_or_refused(pieces):
    with contextlib.suppress(InventoryError):
        assert labels_in("".join(pieces))
