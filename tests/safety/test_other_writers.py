"""Another installation or controller on the same targets, and a target that comes to lead elsewhere."""

from contextlib import suppress
from datetime import datetime, timedelta

import pytest
from django.core.management import call_command

from approvals.importing import export_specs
from core.errors import Invalid
from core.wants import Want
from sandbox import hsm as stand_in
from sandbox.hsm.client import Client, part
from sync import clients, outcomes
from sync.models import Resource
from tests.fixtures import toy as toys
from tests.fixtures.cray import COMPUTE, pool
from tests.fixtures.toy import also_render
from tests.safety import benches

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("bench", benches.WITH_NODES, indirect=True)
def test_a_second_installation_leaves_the_first_ones_objects_alone(site, bench):
    settings = [spec for spec in export_specs() if spec["kind"] in ("target", "tenant")]
    site.make_live(bench.pool(2))
    before = bench.leftovers()

    call_command("flush", interactive=False)
    clients._clients.clear()
    site.make_live(*settings)
    same_nodes, same_names = (
        bench.pool(2, name="rival", **dict.fromkeys(bench.extras)),
        bench.pool(1, nodes=bench.nodes[2]),
    )
    for spec in (same_nodes, same_names):
        with suppress(Invalid):  # most are refused as they are filed
            request = site.apply(spec)
            site.until(request, "failed")
            assert "another installation" in site.reasons()
            site.make_live(spec | {"remove": True})
        assert bench.held() == bench.nodes[:2]
        assert bench.leftovers() == before


def test_a_kubeconfig_that_now_leads_to_another_cluster_gets_no_write(site, kube, stock_cluster, proxy):
    site.credential("k8s.kubeconfig", proxy.kubeconfig(stock_cluster.kubeconfig()))
    request = site.apply({"kind": "pool", "tenant": "blue", "name": "web", "target": "k8s", "count": 1})
    site.until(request, "failed")
    assert "different system" in site.reasons()
    assert proxy.calls
    assert not [call for call in proxy.calls if call.writes]


def test_an_address_that_now_leads_to_another_cray_system_gets_no_write(site, cray):
    def replace_blades(hsm, xnames):
        blades = [part(xname, "Node", {"SerialNumber": f"other-{xname}"}, {}) for xname in xnames]
        hsm("POST", "/Inventory/Hardware", {"Hardware": blades})

    replace_blades(cray, COMPUTE[:4])
    site.make_live(pool(count=1))

    with stand_in.running() as url:
        other = Client(url)
        other.add_nodes(COMPUTE)
        replace_blades(other, COMPUTE)
        site.apply({"kind": "target", "name": "cray", "url": url})
        site.sync()
        assert "different system" in site.reasons()
        assert not other.groups()


def repairs(site, toy, times, every):
    """Another controller changes our label at intervals. Returns how often it was put back."""
    writes, resource = len(toy.writes), Resource.objects.filter(key="n1")
    for _ in range(times):
        toy.machine("n1").fields["pool"] = "theirs"
        site.sync()
        drift = resource.get().drift
        resource.update(drift=drift | {"at": (datetime.fromisoformat(drift["at"]) - every).isoformat()})
    return len(toy.writes) - writes


def test_a_slow_fight_stops_until_the_record_changes(site, toy, monkeypatch):
    def label_with_size(record):
        yield Want(record.target_id, "toy-machine", "n1", {"size": record.spec["nodes"]})

    also_render(monkeypatch, label_with_size)
    site.make_live(toys.pool(nodes="n1"))
    assert repairs(site, toy, 9, timedelta(days=1)) == outcomes.MOST_REPAIRS
    assert "keeps changing pool" in site.reasons()
    site.until(site.apply(toys.pool(nodes="n[1-2]")), seconds=10)
    assert toy.pool("blue/web") == ["n1", "n2"]


def test_a_label_that_is_lost_now_and_then_is_always_put_back(site, toy):
    site.make_live(toys.pool(nodes="n1"))
    assert repairs(site, toy, 8, timedelta(days=2)) == 8
