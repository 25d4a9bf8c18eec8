import json
import subprocess
import sys

import pytest

from core import yamlio
from platforms.nova_config import helm
from platforms.nova_config.chart import HOSTNAME, Release
from platforms.nova_config.explain import main
from platforms.nova_config.rollout import rollout

ALIAS = '{"name": "gpu", "vendor_id": "10de", "product_id": "2330"}'
SOUND = {
    "endpoints": {"oslo_cache": {"auth": {"memcache_secret_key": "fixed"}}},
    "conf": {
        "nova": {
            "filter_scheduler": {"enabled_filters": "PciPassthroughFilter,AggregateMultiTenancyIsolation"},
            "scheduler": {"limit_tenants_to_placement_aggregate": True},
            "pci": {"alias": ALIAS},
        }
    },
}
NODES = {
    "n1.example.com": {HOSTNAME: "n1", "openstack-compute-node": "enabled", "gpu": "h100", "cpu": "intel"},
    "n2": {HOSTNAME: "n2", "openstack-compute-node": "enabled", "cpu": "intel"},
    "n3": {HOSTNAME: "n3", "openstack-compute-node": "enabled"},
    "control": {HOSTNAME: "control"},
}


def base(**nova):
    return {"conf": {"nova": nova}}


def overrides(**lists):
    return {"conf": {"overrides": {"nova_compute": lists}}}


def host(name, **nova):
    return {"name": name} | base(**nova)


def label(key, value, **nova):
    return {"label": {"key": key, "values": [value]}} | base(**nova)


def multistring(*values):
    return {"type": "multistring", "values": list(values)}


@pytest.fixture
def explain(tmp_path, capsys):
    """Runs the command on valid values and then these, with nodes as kubectl prints them."""

    def run(*files, options=()):
        status = {"capacity": {"cpu": "32"}}
        items = [
            {"kind": "Node", "metadata": {"name": n, "labels": NODES[n]}, "status": status} for n in NODES
        ]
        (tmp_path / "nodes").write_text(yamlio.dump({"apiVersion": "v1", "kind": "List", "items": items}))
        for number, values in enumerate([SOUND, *files]):
            (tmp_path / str(number)).write_text(values if isinstance(values, str) else yamlio.dump(values))
        names = [str(tmp_path / str(number)) for number in range(len(files) + 1)]
        code = main([*names, "--nodes", str(tmp_path / "nodes"), *options])
        return code, *capsys.readouterr()

    return run


def test_matches_what_the_real_chart_rendered(reference, capsys):
    cases = sorted((reference / "openstack" / "golden").glob("*/expected.json"))
    assert len(cases) >= 9
    for case in cases:
        arguments = [
            str(case.with_name("values.yaml")),
            "--nodes",
            str(case.with_name("nodes.yaml")),
            "--json",
        ]
        assert main(arguments) == 0
        assert json.loads(capsys.readouterr().out) == json.loads(case.read_text()), case


def test_sound_values_have_no_findings_and_each_option_names_its_source(explain):
    code, out, findings = explain(
        overrides(labels=[label("cpu", "intel", compute={"cpu_shared_set": "0-15"})])
    )
    assert (code, findings) == (0, "")
    assert "[compute] cpu_shared_set = 0-15  # label cpu=intel" in out
    assert f"[pci] alias = {ALIAS}  # base" in out
    assert "control: no compute pod" in out


SPEC = {"device_spec": '{"vendor_id": "10de"}'}
SHARED = {"cpu_shared_set": "0-15"}
TRAPS = {
    "top-level overrides": {"overrides": {"nova_compute": {}}},
    "Spell it nova_compute": {"conf": {"overrides": {"nova-compute": {}}}},
    "not a map": overrides(labels={"gpu::h100": {}}),
    "go under conf.nova": overrides(hosts=[{"name": "n2", "nova": {}}]),
    "as quoted text": overrides(labels=[label("cpu", 3900)]),
    "matches no node. Leave the key out": overrides(hosts=[], labels=[]),
    "gpu=h100 loses device_spec": overrides(labels=[label("gpu", "h100", pci=SPEC), label("cpu", "intel")]),
    "replaces the base's": overrides(hosts=[host("n2", pci={"alias": multistring()})]),
    "API does not know": overrides(hosts=[host("n2", pci={"alias": ALIAS.replace("gpu", "other")})]),
    "null drops": overrides(hosts=[host("n2", compute={"cpu_shared_set": None})]),
    "That node's is n1": overrides(hosts=[host("n1.example.com")]),
    "without the label openstack-compute-node=enabled": overrides(hosts=[host("control")]),
    "duplicate DaemonSet": overrides(hosts=[host("n2"), host("n2")]),
    "20th character": overrides(hosts=[host("compute-node-000001.example.com")]),
    "no prefix": overrides(labels=[label("example.com/pool", "a")]),
    "long label key": overrides(labels=[label("k" * 63, "a")]),
    "placeholder?": overrides(hosts=[host("${NODE_NAME}")]),
    "11 host entries": overrides(hosts=[host(f"h{number}") for number in range(11)]),
    "never reaches the scheduler": overrides(hosts=[host("n2", filter_scheduler={"enabled_filters": "A"})]),
    "plain list": base(pci={"device_spec": [SPEC["device_spec"]] * 2}),
    "mapping into JSON": base(pci={"device_spec": {"vendor_id": "10de"}}),
    "exponent, 2.097152e+06": base(DEFAULT={"reserved_host_memory_mb": 2097152}),
    "renames, so recreates": overrides(hosts=[host("n2")]),
    "those are type-PF": base(pci={"alias": ALIAS.replace("{", '{"device_type": "type-PCI", ')}),
    "can't be turned off": base(pci={"report_in_placement": True}),
    "It is empty": "",
    "newline": base(DEFAULT={"host": "a\ndebug = true"}),
    "restarts all of Nova": {"endpoints": None},
    "Without PciPassthroughFilter": base(filter_scheduler={"enabled_filters": "ComputeFilter"}),
    "RamFilter is not": base(filter_scheduler={"enabled_filters": "RamFilter"}),
    "both ways needs limit_tenants": base(scheduler={"limit_tenants_to_placement_aggregate": False}),
    "unknown key vendorid": base(pci={"device_spec": '{"vendorid": "10de"}'}),
    "matches any device": base(pci={"device_spec": "{}"}),
    "rules out devname": base(pci={"report_in_placement": True, "device_spec": '{"devname": "eth0"}'}),
    "an alias has one line": base(
        pci={"alias": multistring(ALIAS, ALIAS)}, filter_scheduler={"pci_in_placement": True}
    ),
    "overlap, first at CPU 15": base(compute=SHARED | {"cpu_dedicated_set": "15-31"}),
    "CPU 32 is not online": base(compute={"cpu_shared_set": "0-32"}),
    "vcpu_pin_set can't": base(DEFAULT={"vcpu_pin_set": "0"}, compute={"cpu_dedicated_set": "1"}),
    "(on n2): reserved_host_cpus can't": helm.merge(
        base(DEFAULT={"reserved_host_cpus": "1"}), overrides(hosts=[host("n2", compute=SHARED)])
    ),
}


@pytest.mark.parametrize("words", TRAPS)
def test_reports_the_trap(explain, words):
    code, out, findings = explain(TRAPS[words], options=["--json"])
    assert words in findings
    assert (code, list(json.loads(out))) == (0, list(NODES))


def test_a_later_file_replaces_a_list(explain):
    files = overrides(hosts=[host("n2", compute=SHARED)]), overrides(hosts=[host("n3", compute=SHARED)])
    _, out, findings = explain(*files, options=["--json"])
    assert [name for name, options in json.loads(out).items() if "compute" in (options or {})] == ["n3"]
    assert "hosts list is replaced" in findings


def test_exit_codes(explain):
    assert explain(TRAPS["newline"], options=["--strict"])[0] == 1
    assert explain(TRAPS["null drops"], options=["--strict"])[0] == 0
    code, out, message = explain("conf:\n\tnova: {}\n")
    assert (code, out) == (2, "")
    assert "1: Line 2" in message


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        *[("0302", "194"), ("0892", "892"), ("1e30", "1e+30"), ("'1e30'", "1e30"), ("10de", "10de")],
        *[("on", "true"), ("n", "false"), ("12:30", "12:30"), ("2027-01-01", "2027-01-01")],
        *[("1.50", "1.5"), ("0x1f", "31"), ("1_000", "1000"), ("0.00001", "1e-05")],
    ],
)
def test_reads_scalars_as_helm_does(typed, written):
    assert helm.printed(helm.load(f"key: {typed}")["key"]) == written


GPU, CPU = label("gpu", "h100", pci=SPEC), label("cpu", "intel", compute=SHARED)


@pytest.mark.parametrize(
    ("after", "pods"),
    [
        (overrides(labels=[CPU]), {}),
        (overrides(labels=[label("cpu", "intel")]), {"restarted": ["n1.example.com", "n2"]}),
        (overrides(labels=[GPU, CPU]), {"recreated": ["n3"]}),
        (overrides(labels=[CPU, GPU]), {"recreated": ["n1.example.com", "n2", "n3"]}),
        (overrides(labels=[CPU], hosts=[host("other")]), {"recreated": ["n1.example.com", "n2", "n3"]}),
        (helm.merge(overrides(labels=[CPU]), base(pci=SPEC)), {"restarted": ["n1.example.com", "n2", "n3"]}),
    ],
)
def test_says_which_pods_restart(after, pods):
    nodes = {name: (labels, labels) for name, labels in NODES.items()}
    change = rollout(Release(overrides(labels=[CPU])), Release(after), nodes, stable_secret=True)
    assert change.pods == pods
    assert change.control_plane == ("nova" in after["conf"])


def test_compares_with_earlier_values(explain, tmp_path):
    _, _, findings = explain(overrides(hosts=[host("n2")]), options=["--before", str(tmp_path / "0")])
    assert findings.startswith("rollout: compute pods recreated: n1.example.com,n[2-3]\nnote")


def test_needs_no_django():
    script = "import sys, platforms.nova_config.explain; sys.exit('django' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
