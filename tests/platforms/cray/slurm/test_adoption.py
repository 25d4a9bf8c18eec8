"""Taking over Tenants, SlurmClusters and HSM groups that were made by hand."""

import json

import pytest

from approvals import importing
from core import yamlio
from core.errors import Invalid
from platforms.kubernetes.objects import MARK
from tests.fixtures.cray import COMPUTE, EXCLUSIVE, LOGIN, pool
from tests.fixtures.site import adoptable


def imported(text):
    return importing.importers["manifests"].run(text.encode(), "cray").specs


def assert_only_marks(request):
    assert {(effect["action"], len(effect["diff"])) for effect in request.plan["effects"]} == {("adopt", 0)}
    assert not request.plan["confirm"]


@pytest.fixture
def by_hand(site, bare_csm, procedure):
    """HPE's procedure, carried out with kubectl, plus a few site-specific changes."""
    csm = bare_csm
    tenant, cluster = yamlio.load_all(procedure.both.replace("vcluster", csm.prefix))
    tenant["spec"]["childnamespaces"].reverse()
    tenant["spec"]["tenantkms"] = {"enablekms": True}
    tenant["spec"]["tenantresources"][0]["xnames"].reverse()
    tenant["spec"]["tenantresources"][0]["hsmpartitionname"] = "p1"
    tenant["spec"]["tenantresources"][1]["hsmgrouplabel"] = "blue-uan"
    cluster["spec"]["sssd"]["sssdConf"] = "ldap_default_authtok = hunter2"
    cluster["spec"]["pxc"]["resources"]["limits"]["cpu"] = 2
    csm.cluster.kubectl("apply", "-n", "tenants", "-f", "-", stdin=yamlio.dump(tenant))
    site.until(lambda: csm.tenant()["spec"]["state"] == "Deployed")
    csm.cluster.kubectl("apply", "-f", "-", stdin=yamlio.dump(cluster))
    csm.connect()
    return csm


@pytest.mark.parametrize("source", ["survey", "kubectl"])
def test_adoption_changes_nothing_but_our_mark(site, by_hand, source):
    csm, target = by_hand, site.record("target", "cray")

    def state():
        specs = [csm.tenant()["spec"], csm.clusters()["mycluster"]["spec"]]
        return specs, csm.hsm.groups(), csm.repository.head()

    before = state()
    if source == "survey":
        (specs,) = adoptable(target).values()
    else:
        specs = imported(
            csm.cluster.kubectl("get", "tenants.tapms.hpe.com,slurmclusters", "-A", "-o", "yaml")
        )
    with pytest.raises(Invalid, match="Adopt it whole"):
        site.file(specs[0], specs[1] | {"nodes": COMPUTE[1]})
    request = site.make_live(*specs)
    assert_only_marks(request)
    assert state() == before
    assert all(
        MARK in each["metadata"]["annotations"] for each in (csm.tenant(), csm.clusters()["mycluster"])
    )
    assert "hunter2" not in json.dumps([request.plan, request.specs, list(target.facts.values("value"))])
    assert adoptable(target) == {}

    csm.finish(site.apply(pool(nodes=[COMPUTE[0], COMPUTE[1], COMPUTE[3], LOGIN[0]])))
    compute = csm.tenant()["spec"]["tenantresources"][0]
    assert (compute["xnames"], compute["hsmpartitionname"]) == ([COMPUTE[3], COMPUTE[1], COMPUTE[0]], "p1")


def test_the_procedures_manifests_make_what_is_not_there_yet(site, csm, procedure):
    text = procedure.both.replace("vcluster", csm.prefix)
    request = site.apply(*imported(text))
    assert "powers off 3 nodes" in site.notes(request)
    csm.finish(request)
    assert csm.clusters()["mycluster"]["spec"] == yamlio.load_all(text)[1]["spec"]
    assert "group_vars/blue/slurm.yaml" in csm.repository.files()
    assert site.file(*imported(text)).plan["effects"] == []


def test_a_file_that_cannot_be_imported_says_why(site, bare_csm, procedure):
    bare_csm.prefix = "vcluster"
    bare_csm.connect()
    for text, cause in [
        (procedure.tenant_as_printed, r"Line [12]\b"),
        (procedure.cluster, "neither in the file nor on cray"),
        (procedure.tenant.replace("x3000c0s32b0n0", "nid000001"), "nid000001 is not the xname"),
        (procedure.tenant.replace("tenantname:", "tenantName:"), "spec.tenantname: This field is required"),
        (procedure.tenant.replace("type: application", "type: compute"), "at most one compute"),
        (procedure.tenant.replace("vcluster-", ""), "does not start with vcluster-"),
        (procedure.both.replace("20Gi", "20GB"), "spec.pxc.data.storage: Give a Kubernetes quantity"),
        (procedure.both.replace("hsmGroup: blue", "hsmGroup: red"), "hsmGroup of the SlurmCluster"),
    ]:
        with pytest.raises(Invalid, match=cause):
            imported(text)


@pytest.mark.parametrize("source", ["survey", "file"])
def test_a_plain_group_is_adopted_as_it_is(site, cray, source):
    cray.add_group("gpu_team", COMPUTE[:2], exclusiveGroup=EXCLUSIVE, tags=["theirs"], description="Kept")
    site.sync()
    if source == "survey":
        specs = adoptable(site.record("target", "cray"))["HSM group gpu_team"]
    else:
        specs = imported(json.dumps(cray("GET", "/groups")))
    assert_only_marks(site.make_live(*specs))
    group = cray.groups()["gpu_team"]
    assert (cray.members("gpu_team"), group["description"], group["tags"][0]) == (
        COMPUTE[:2],
        "Kept",
        "theirs",
    )
    assert site.record("pool", "gpu-team/hpc")
