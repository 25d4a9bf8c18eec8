import shlex
import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from core.models import Event
from platforms.kubernetes.client.api import api_path
from sandbox.tools import conda_bin
from sync import actions
from tests.fixtures.git import keys
from tests.platforms.nova_config.rig import H100, exception, gpu, open_steps, profile

CHART = __file__.replace("test_deploying.py", "chart")


def test_real_helm_installs_values_that_real_nova_reads_as_meant(site, rig, cluster, ask_nova, settings):
    helm = [conda_bin("kubernetes-helm") / "helm", "--kubeconfig", cluster.kubeconfig("admin")]
    script = 'upgrade --install "$NOVA_RELEASE" "$NOVA_CHART" --namespace "$NOVA_NAMESPACE" -f "$NOVA_VALUES"'
    settings.NOVA_DEPLOY_COMMAND = shlex.join(["sh", "-c", f"{shlex.join(map(str, helm))} {script}"])
    rig.kube.add_namespace("nova-test")
    rig.connect(chart=CHART, namespace="nova-test")
    nic = {
        "kind": "pci-alias",
        "name": "nic",
        "devices": ["8086:0892"],
        "device_type": "type-VF",
        "numa_policy": "socket",
    }
    large = profile(
        nodes="k[1-2]", cpu_shared_set="0-3,^2", options={"DEFAULT.reserved_host_memory_mb": 2097152}
    )
    networked = exception("k3", device_specs=[{"address": "*:98:*.*", "physical_network": "fast"}])
    site.make_live(H100, nic, large, networked, gpu("k[2-3]", product="1e30"))
    assert (rig.row()["stage"], open_steps()) == ("deployed", {})

    def read_by_nova(key, value):
        maps = cluster.admin.list(api_path("v1", "configmaps", "nova-test"))
        [found] = [each for each in maps if each["metadata"].get("labels", {}).get(key) == value]
        cards = [
            ("0000:3f:00.0", "10de", "1e30"),
            ("0000:98:01.0", "8086", "0892"),
            ("0000:01:00.0", "144d", "a80a"),
        ]
        return ask_nova("nova_conf", found["data"]["nova.conf"], cards)

    assert read_by_nova("nova-profile", rig.label("k2")) == {
        "aliases": ["h100", "nic"],
        "offered": [True, False, False],
        "shared": [0, 1, 3],
        "memory": 2097152,
    }
    assert read_by_nova("nova-profile", rig.label("k1"))["offered"] == [False, False, False]
    assert read_by_nova("host", "k3")["offered"] == [True, True, False]


@pytest.fixture
def runs(nova, settings, tmp_path):
    """The revisions that the site's command has been run for. The files `slow` and `broken` steer it."""
    script = (
        'cd "$0"; echo "$NOVA_REVISION" >> runs; echo hunter2; '
        "while [ -e slow ]; do sleep 0.02; done; [ ! -e broken ] || exit 3"
    )
    (tmp_path / "runs").touch()
    command = ["sh", "-c", script, str(tmp_path)]
    settings.NOVA_DEPLOY_COMMAND = shlex.join(command)
    yield lambda: (tmp_path / "runs").read_text().split()
    (tmp_path / "slow").unlink(missing_ok=True)


def test_the_command_runs_once_a_revision_and_a_failure_waits_for_a_retry(site, nova, runs, tmp_path):
    (tmp_path / "broken").touch()
    request = site.apply(profile(nodes="k1", reserved_host_cpus=1))
    site.until(request, "failed")
    site.sync()
    assert ("exited with 3" in site.reasons(), "hunter2" in site.reasons()) == (True, False)
    assert (runs(), nova.row()["stage"], nova.label("k1")) == (["1"], "committed", None)

    (tmp_path / "broken").unlink()
    actions.retry(site.record("nova-deployment", "nova"), actor=site.user("admin"))
    site.until(request)
    nova.repository.commit({"README.md": "Moved on\n"})
    site.make_live(profile(nodes="k[1-2]"), {"kind": "nova-deployment", "chart": "./nova"})
    site.sync()
    assert (runs(), nova.label("k2")) == (["1", "1"], "intel")


def test_a_long_command_delays_no_commit_and_the_next_revision_waits_for_it(
    site, nova, runs, keys_kind, tmp_path
):
    (tmp_path / "slow").touch()
    limit = threading.Timer(30, (tmp_path / "slow").unlink)
    limit.start()
    site.apply(profile(nodes="k1", reserved_host_cpus=1))
    site.until(runs)
    site.make_live(keys("other", size=1))
    request = site.apply(profile(reserved_host_cpus=2))
    site.until(
        lambda: str(request.pk) in nova.repository.subjects()[0] and "is running" in site.reasons(),
        seconds=30,
    )
    limit.cancel()
    assert (runs(), nova.label("k1")) == (["1"], None)

    (tmp_path / "slow").unlink()
    site.sync()
    site.until(request)
    assert (runs(), nova.label("k1")) == (["1", "2"], "intel")
    assert not Event.objects.filter(action="resource.drifted")


def test_a_hold_on_a_node_that_would_restart_keeps_the_deploy_back(site, nova, runs):
    api = site.api("admin")
    [node] = api.get("/api/v1/nodes/?name=k1").json()["results"]
    api.post(f"/api/v1/nodes/{node['id']}/hold/", {"reason": "Debugging", "until": shortly()}, format="json")
    site.apply(H100)
    site.until(lambda: "Debugging" in site.reasons())
    assert runs() == []


def shortly():
    return timezone.now() + timedelta(hours=1)
