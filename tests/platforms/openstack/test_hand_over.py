import pytest

from platforms.openstack import isolation
from platforms.openstack.client import OpenStack
from platforms.openstack.client.nova import Nova
from sync.models import Resource, Target
from tests.fixtures import toy as toys
from tests.platforms.openstack.helpers import aggregates, claims, disabled, pool


def test_a_host_changes_hands_only_once_its_servers_have_left(site, cloud, nova, connected, monkeypatch):
    tiny = cloud.add_flavor()
    squatter = cloud.boot(cloud.add_project("other"), tiny)
    host = squatter.compute_host
    site.sync()
    request = site.apply(pool(nodes=host))
    assert f"Other projects run servers on {host}" in site.notes(request)
    site.until(lambda: f"1 server of others to leave {host}" in site.reasons())
    assert site.status(request) == "waiting"
    with cloud.cell_down():
        assert OpenStack(cloud.clouds_yaml).nova.servers() == []  # and no sign that any are missing
        site.sync()
        assert f"Nova can't reach the cell of {host}" in site.reasons()
        assert Target.objects.get().problem == "Nova can't reach the cell of compute[1-6]."
        assert Resource.objects.get(type="exclusive-hosts").status != "live"
    cloud.delete_servers(squatter)
    site.sync()
    site.until(request)

    blue = cloud.connect("blue-lead", "blue")
    own = cloud.boot(blue, tiny)
    site.sync()
    request = site.apply(pool(remove=True), pool(tenant="red", nodes=host))
    assert f"The project runs servers on {host}" in site.notes(request)
    site.until(lambda: f"the project's 1 server on {host}" in site.reasons())
    with cloud.cell_down():
        site.sync()
    with monkeypatch.context() as patch:  # as when the cell is down for one call alone
        patch.setattr(Nova, "servers", lambda *arguments, **query: [])
        site.sync()
    assert (aggregates(cloud), list(disabled(cloud))) == ({"blue.gpu": [host]}, [host])
    site.sync()

    site.approve(site.file({"kind": "eviction", "tenant": "blue", "name": "gpu"}), by="admin")
    site.until(lambda: f"Shelve the servers on {host}" in site.reasons())
    assert blue.compute.get_server(own.id).status == "ACTIVE"
    cloud.delete_servers(own)
    site.sync()
    site.until(request)
    assert (aggregates(cloud), disabled(cloud), claims()) == ({"red.gpu": [host]}, {}, {host: "held"})
    assert not Resource.objects.filter(type="step").exists()


def test_a_host_that_the_operator_disabled_stays_so(site, cloud, nova, connected):
    site.make_live(pool(nodes="compute[1-2]"))
    nova.disable_service(next(nova.services(host="compute2")), disabled_reason="A fan failed")
    site.make_live(pool(nodes="compute1"), pool(tenant="red", nodes="compute2"))
    assert aggregates(cloud) == {"blue.gpu": ["compute1"], "red.gpu": ["compute2"]}
    assert disabled(cloud) == {"compute2": "A fan failed"}


def test_a_host_that_serves_another_platform_is_disabled(site, cloud, toy, connect_cloud):
    target = connect_cloud()
    site.apply({"kind": "node", "name": "n1", "names": {"toy": "n1", "cloud": "compute1"}})
    site.make_live(toys.pool(nodes="n1"))
    site.until(lambda: disabled(cloud))
    site.sync()
    assert list(disabled(cloud)) == ["compute1"]
    assert target.sightings.get(name="compute1").healthy


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ("", "It is unknown whether"),
        ("none", "does not isolate"),
        ("filter", "one way: others' servers stay off"),
        ("placement", "one way: the tenant's servers stay"),
        ("both", "isolates the pool both ways"),
    ],
)
def test_no_more_isolation_is_claimed_than_is_known(site, declared, words):
    site.apply(
        {"kind": "target", "name": "cloud", "type": "openstack", "credentials": "x", "isolation": declared}
    )
    verdict = isolation.of(Target.objects.get())
    assert (words in verdict.sentence, verdict.complete) == (True, declared == "both")
