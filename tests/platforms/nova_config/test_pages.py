from approvals.models import Request
from tests.nodes.pci.test_devices import GROUPS, LSPCI
from tests.platforms.kubernetes.lab import pool
from tests.platforms.nova_config.rig import H100, gpu, open_steps, profile


def test_an_admin_pastes_lspci_and_reads_what_the_node_gets(site, nova, client):
    nova.deploy(H100 | {"devices": ["10de:2321"]}, profile(nodes="k[1-2]", cpu_shared_set="0-15"))
    client.force_login(site.user("admin"))
    pasted = {"text": LSPCI + GROUPS, "nodes": "k1", "passthrough": "10de:2321"}
    assert "shares its IOMMU group" in client.post("/import/lspci/", pasted, follow=True).text
    site.approve(Request.objects.get(state="pending"))
    site.until(lambda: "deploy" in open_steps())

    page = client.get(site.record("target", "k8s").sightings.get(name="k1").node.get_absolute_url()).text
    for words in ("H100", ">shared<", "the profile intel", "its PCI devices", "committed, not deployed"):
        assert words in page
    assert 'value="2321"' in client.get("/change/pci-device/k1/0000:3f:00.0/").text
    deployment = site.record("nova-deployment", "nova").get_absolute_url()
    assert nova.repository.head() in client.get(deployment).text
    assert "0000:56:00.0" in client.get(f"{deployment}nova-values.yaml").text


def test_a_tenant_sees_its_nodes_devices_but_not_novas_settings(site, nova, client):
    nova.deploy(gpu("k1"))
    site.make_live(pool(nodes="k1"))
    client.force_login(site.user("blue-lead"))
    text = client.get(site.record("target", "k8s").sightings.get(name="k1").node.get_absolute_url()).text
    assert ("0000:3f:00.0" in text, "Nova options" in text) == (True, False)
    deployment = site.record("nova-deployment", "nova").get_absolute_url()
    assert {client.get(url).status_code for url in (deployment, f"{deployment}nova-values.yaml")} == {404}
