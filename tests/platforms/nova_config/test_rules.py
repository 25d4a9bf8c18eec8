"""Our reading of aliases, device specs and CPU sets, compared with Nova's own parsers."""

import json

from hypothesis import example, given, settings
from hypothesis import strategies as st

from platforms.nova_config import pci_rules, rules

DEVICES = [
    ("0000:3f:00.0", "10de", "2330"),
    ("0000:3f:1f.7", "10de", "1e30"),
    ("0001:56:00.0", "8086", "0892"),
]
thorough = settings(max_examples=300)


def one_of(*values):
    return st.sampled_from(values)


def ours(function, *arguments):
    try:
        return function(*arguments)
    except ValueError:
        return None


@thorough
@given(
    st.lists(one_of("0", "3", "0-7", " 4 - 5 ", "^3", "^0-4", "7-2", "0-7:2", "", "^", "a", "-1"), max_size=4)
)
def test_cpu_sets(ask_nova, parts):
    text = ",".join(parts)
    assert sorted(ours(rules.cpu_set, text) or []) == (ask_nova("cpu_set", text) or [])


ids = one_of("10de", "10de", "10DE", "1e30", "0892", "0x10de", "10d", "*", "10000", 1234)
alias = st.fixed_dictionaries(
    {
        "name": one_of("gpu", "gpu", " gpu", "nic"),
        "vendor_id": st.just("10de"),
        "product_id": one_of("2330", "20B5"),
    },
    optional={"device_type": one_of("type-PCI", "type-PF"), "numa_policy": one_of("legacy", "preferred")},
)
odd_alias = st.fixed_dictionaries(
    {},
    optional={
        "name": one_of("gpu", "", 1),
        "vendor_id": ids,
        "product_id": ids,
        "resource_class": st.just("CUSTOM_GPU"),
    },
)
faults = one_of(
    {}, {"live_migratable": "yes"}, {"live_migratable": True}, {"address": "3f:00.0"}, {"device_type": "vdpa"}
)


@thorough
@given(
    st.lists(alias | odd_alias | st.builds(dict.__or__, alias, faults), min_size=1, max_size=2), st.booleans()
)
@example([[{"name": "gpu", "vendor_id": "10de", "product_id": "2330"}]], False)
def test_aliases(ask_nova, aliases, in_placement):
    lines = [json.dumps(alias) for alias in aliases]
    options = {"pci": {"alias": lines}, "filter_scheduler": {"pci_in_placement": [str(in_placement)]}}
    names = None if rules.problems(options) else sorted(rules.aliases(options))
    assert names == ask_nova("aliases", lines, in_placement)


addresses = one_of(
    *[
        "0000:3f:00.0",
        "3f:00.0",
        "3F:0.0",
        "*:3f:*.*",
        ":56:",
        "1f.7",
        "",
        "3f:20.0",
        "3f:00.8",
        "0:0:3f:00.0",
        "x",
        7,
    ],
    *[{"bus": "3.", "function": "[0-2]"}, {"bus": "3"}, {"slot": "("}, {}],
)
spec = st.fixed_dictionaries(
    {},
    optional={
        "address": addresses,
        "vendor_id": ids,
        "product_id": ids,
        "managed": one_of("no", True, "maybe"),
    },
)


@thorough
@given((spec | st.lists(spec, max_size=2)).map(json.dumps) | one_of("", "1", "[1]", "{},{}"))
def test_device_specs(ask_nova, line):
    specs = ours(pci_rules.read_device_specs, line)
    offered = None if specs is None else [pci_rules.offers(specs, *device) for device in DEVICES]
    assert offered == ask_nova("offered", [line], DEVICES)
