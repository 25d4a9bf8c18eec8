"""With real Nova as the cloud, and no Kubernetes target."""

from platforms.openstack import isolation, nova_config
from tests.platforms.nova_config.rig import confirm, gpu, open_steps, profile, removal

DEPLOYMENT = {"kind": "nova-deployment", "target": "cloud"}
ALIAS = {"kind": "pci-alias", "name": "gpu", "devices": ["10de:2330"]}


def test_a_pools_flavors_follow_what_its_hosts_can_serve(site, cloud, connect_cloud):
    def requests():
        flavors = cloud.admin.compute.flavors(get_extra_specs=True)
        return {flavor.extra_specs.get("pci_passthrough:alias") for flavor in flavors} - {None}

    target = connect_cloud()
    site.add_tenants()
    site.make_live({"kind": "pool", "tenant": "blue", "name": "gpu", "target": "cloud", "nodes": "compute1"})
    cards = gpu("compute1"), gpu("compute1", "56:00.0")
    request = site.apply(DEPLOYMENT, ALIAS, *cards, profile(nodes="compute[1-2]", cpu_shared_set="0-3"))
    confirm(site)
    site.until(lambda: "label" in open_steps())
    assert not requests()
    assert (
        "kubectl label --overwrite node compute2 nova-profile=intel"
        in open_steps()["label"].wanted["commands"]
    )
    confirm(site, "label")
    site.until(request)
    node = target.sightings.get(name="compute1").node_id
    assert nova_config.abilities(target, [node]) == {node: nova_config.Abilities({"gpu": 2}, 4, 0)}
    assert requests() == {"gpu:1", "gpu:2"}

    request = site.apply(removal(ALIAS))
    assert "The pool blue/gpu loses devices on compute1" in site.notes(request)
    assert request.plan["confirm"] == "gpu"
    site.until(lambda: not requests())


def test_isolation_names_whom_it_affects_and_counts_only_once_deployed(site, cloud, connect_cloud):
    compute = cloud.admin.compute
    compute.create_flavor_extra_specs(cloud.add_flavor("legacy"), {"managed_by": "hand"})
    projects = ",".join(cloud.add_project(name).current_project_id for name in ("physics", "chemistry"))
    compute.set_aggregate_metadata(compute.create_aggregate(name="science"), filter_tenant_id=projects)
    target = connect_cloud(isolation=None)
    site.make_live(DEPLOYMENT)

    scheduler = {
        "kind": "nova-scheduler",
        "isolate_tenants": True,
        "filters": ["AggregateInstanceExtraSpecsFilter"],
    }
    notes = site.notes(request := site.apply(scheduler))
    assert "or these can't boot: legacy" in notes
    assert "can boot only on their aggregates' hosts: chemistry,physics" in notes
    assert "list of projects on science" in notes
    site.until(lambda: "deploy" in open_steps())
    assert isolation.of(target).others_stay_out is None
    confirm(site)
    site.until(request)
    assert isolation.of(target).complete
