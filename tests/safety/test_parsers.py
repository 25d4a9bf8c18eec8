"""Each small parser of ours, fed damaged forms of good input: it reads the text, or says what is wrong."""

import subprocess
from contextlib import suppress
from posixpath import normpath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from urllib3 import HTTPResponse

from approvals import importing, plans
from approvals.filing import specs_in
from core import tables, yamlio
from core.errors import Invalid
from core.models import Site
from nodes import offers
from nodes.pci.listing import read_listings
from platforms.cray import ranges, xnames
from platforms.cray.client.login import read_credentials
from platforms.cray.slurm import cron, values
from platforms.git import yaml_keys
from platforms.git.client import names
from platforms.kubernetes import syntax
from platforms.nova_config import chart, explain, helm, options, pci_rules
from sync import windows
from sync.drivers import http
from sync.drivers.errors import TargetError
from tests.safety import examples

pytestmark = pytest.mark.slow
NODE_LIST = "kind: List\nitems:\n- kind: Node\n  metadata: {name: a, labels: {b: c}}\n"
DEVICE = (
    "0000:3b:00.0 3D controller [0302]: NVIDIA Corporation GA100 [10de:20b5] (rev a1)\n\tIOMMU group: 7\n"
)
PIECES = [
    *"-,:/=[]{}\"'\\ \n\t\0*.0",
    "9" * 30,
    "9" * 5000,
    "²",
    "٣",
    "ß",
    "İ",
    "..",
    "null",
    "[]",
    "- ",
    "&a ",
    "? ",
]

# The parser, good input for it and, where it has a tidy spelling, how to write what it read.
PARSERS = {
    "xname": (xnames.normalise, "X3000c0s019b1n0", str),
    "selector": (syntax.parse_selector, "example.org/pool=blue, rack=r1", syntax.format_selector),
    "taint": (syntax.Taint.parse, "example.org/gpu=a100:NoSchedule", str),
    "quota": (lambda text: syntax.check_quota("requests.cpu", text), "1.5", None),
    "offer": (offers.selector, "rack=r1,role=worker", None),
    "change window": (windows.parse, "Mon-Fri,Sun 22:00-06:00 Europe/Zurich", None),
    "cron line": (cron.cron_line, "*/10 1-5 * jan,feb mon", str),
    "addresses": (ranges.parse_addresses, "10.0.0.1-10.0.0.9, 10.0.1.0/28", None),
    "VNIs": (ranges.parse_vnis, "1025-2047 4000", None),
    "quantity": (values.quantity, "20Gi", str),
    "Git address": (names.parse_remote, "ssh://git@vcs.example.org:22/site.git", None),
    "Git branch": (names.valid_branch, "release/1.5", str),
    "Git path": (names.valid_path, "nova/values.yaml", str),
    "file in Git": (lambda text: yaml_keys.edit(text, {("a", "b"): 2}), "a:\n  b: 1 # c\n  d: [e]\n", None),
    "PCI alias": (pci_rules.read_alias, '{"name": "gpu", "vendor_id": "10de", "product_id": "20b5"}', None),
    "device spec": (pci_rules.read_device_specs, '[{"address": {"bus": "3b"}, "vendor_id": "10de"}]', None),
    "lspci": (read_listings, DEVICE, None),
    "Helm values": (helm.load, "conf:\n  nova: {pci: {alias: [a]}}\n", None),
    "node list": (lambda text: explain.read_nodes(text.encode()), NODE_LIST, None),
    "nova.conf": (lambda text: chart.options_of({"DEFAULT": {"a": text}}), "b\n[pci]\nalias = c\n", None),
    "option value": (lambda text: options.meaning([text]), '{"name": "gpu"}', None),
    "Retry-After": (
        lambda text: http.retry_after(HTTPResponse(headers={"Retry-After": text})),
        "Fri, 31 Dec 2027 23:59:59 GMT",
        None,
    ),
    "specs": (lambda text: specs_in(text.encode()), "- {kind: tenant, name: blue}\n---\nkind: node\n", None),
    "table": (
        lambda text: tables.read(text.encode(), {"name": (), "rack": ()}),
        'name,rack\nn1,"r 1"\n',
        None,
    ),
}


@st.composite
def damaged(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(st.sampled_from(["", *PIECES])) + text[start + draw(st.integers(0, 6)) :]
    return text


@pytest.mark.parametrize("name", PARSERS)
@given(data=st.data())
def test_damaged_text_is_read_or_refused(name, data):
    parse, good, write = PARSERS[name]
    parse(good)
    text = data.draw(damaged(good))
    try:
        read = parse(text)
    except (ValueError, Invalid):
        return
    assert write is None or parse(write(read)) == read


@given(damaged("nova/values.yaml"))
def test_a_git_path_that_is_accepted_stays_inside_the_repository(text):
    with suppress(ValueError):
        assert normpath(f"/repository/{names.valid_path(text)}") == f"/repository/{text}"


@given(damaged("release/1.5"))
def test_a_branch_that_is_accepted_is_one_to_git_too(text):
    with suppress(ValueError):
        command = ["git", "check-ref-format", f"refs/heads/{names.valid_branch(text)}"]
        assert subprocess.call(command) == 0


def test_a_damaged_credentials_file_is_read_or_refused_unquoted(tmp_path):
    @given(damaged("client_id: portal\nclient_secret: s3cr3t\n"))
    def read(text):
        (tmp_path / "file").write_text(text)
        try:
            assert read_credentials(tmp_path / "file").keys() & {"access_token", "client_secret"}
        except TargetError as error:
            refusals.append(str(error))

    refusals = []
    read()
    assert refusals
    assert "s3cr3t" not in str(refusals)


STAKATER = """apiVersion: tenantoperator.stakater.com/v1beta3
kind: Tenant
metadata: {name: green}
spec:
  quota: small
  accessControl: {owners: {users: [green-lead]}}
  namespaces:
    withTenantPrefix: [a]
    metadata:
      common: {labels: {a: b}}
      specific: [{namespaces: [green-a], annotations: {openshift.io/node-selector: pool=green}}]
"""
CRAY = """- apiVersion: tapms.hpe.com/v1alpha3
  kind: Tenant
  metadata: {name: vcluster-blue}
  spec:
    tenantname: vcluster-blue
    childnamespaces: [slurm]
    tenantresources: [{type: compute, hsmgrouplabel: blue, xnames: [x3000c0s19b0n0]}]
- apiVersion: wlm.hpe.com/v1alpha1
  kind: SlurmCluster
  metadata: {name: mine, namespace: vcluster-blue-slurm}
  spec:
    tapmsTenantName: vcluster-blue
    config: {hsmGroup: blue}
    slurmctld: {image: "cray/slurmctld:1", ip: 10.253.124.100, backupIP: 10.253.124.101}
    slurmdbd: {ip: 10.253.124.102, backupIP: 10.253.124.103}
- {label: red, members: {ids: [x3000c0s19b1n0]}}
"""
NOVA = """conf:
  nova:
    pci: {alias: {type: multistring, values: ['{"name": "gpu", "vendor_id": "10de", "product_id": "20b5"}']}}
    filter_scheduler: {enabled_filters: "ComputeFilter,PciPassthroughFilter"}
  overrides:
    nova_compute:
      labels: [{label: {key: a, values: [b]}, conf: {nova: {compute: {cpu_shared_set: 0-3}}}}]
      hosts: [{name: compute1, conf: {nova: {DEFAULT: {reserved_host_cpus: 2}}}}]
"""
# By importer: good files, and its options.
FILES = {
    "manifests": ([STAKATER, CRAY], {}),
    "nova-values": ([NOVA], {}),
    "inventory": (["all:\n  hosts:\n    k[1:2]: {k8s_labels: {a: b}}\n"], {}),
    "lspci": ([DEVICE], {"nodes": "compute1"}),
    "pci-devices": (["node,address,vendor,product,numa\ncompute1,3b:00.0,10de,20b5,-1\n"], {}),
    "nodes": (["name,rack,cpus,memory gib\nk1,r1,8,64\n"], {}),
}


@st.composite
def misshapen(draw, value):
    """With something of another type in one place."""
    if not isinstance(value, dict | list) or draw(st.integers(0, 9)) == 9:
        return draw(st.sampled_from([None, "", "x", 1, [], ["x"], [["x"]], {}, {"x": "y"}, {"x": {"y": []}}]))
    place, copy = (
        draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value))))),
        value.copy(),
    )
    copy[place] = draw(misshapen(value[place]))
    return copy


@pytest.mark.parametrize("tries", [15, pytest.param(1500, marks=pytest.mark.soak)])
def test_a_damaged_file_is_imported_and_planned_or_refused(site, tries):
    def plan(name, text):
        imported = importing.importers[name].run(text.encode(), options=FILES[name][1])
        with Site.lock():
            plans.rehearse(imported.specs, site.user("admin"))

    site.add_tenants()
    examples.connect(site)
    assert FILES.keys() == importing.importers.keys()
    for name, good in ((name, good) for name, (files, _) in FILES.items() for good in files):
        plan(name, good)
        is_yaml = name in ("manifests", "nova-values", "inventory")

        @settings(max_examples=tries)
        @given(
            st.just(name),
            damaged(good) | (misshapen(yamlio.load(good)).map(yamlio.dump) if is_yaml else st.nothing()),
        )
        def attempt(name, text):
            with suppress(Invalid):
                plan(name, text)

        attempt()
