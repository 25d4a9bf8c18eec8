"""A chosen name reaches nothing of the system's, or of another tenant's, on the real targets."""

import pytest

from core.errors import Invalid
from tests.fixtures import cray as on_cray
from tests.platforms.kubernetes import lab as on_kubernetes


def tenant(name):
    return {"kind": "tenant", "name": name, "members": {"red-lead": "owner"}}


def test_namespaces_of_the_cluster_are_out_of_reach(site, kube):
    kube.add_namespace("cert-manager")
    site.sync()
    for owner, fields in (
        ("kube", {"namespaces": ["system"]}),
        ("kube", {"namespaces": ["not-made-yet"]}),
        ("openshift", {"namespaces": ["config"]}),
        ("cert", {"namespaces": ["manager"]}),
        ("green", {"other_namespaces": ["default"]}),
        (
            "green",
            {"namespaces": ["x"], "namespace_labels": {"pod-security.kubernetes.io/enforce": "privileged"}},
        ),
        ("green", {"namespaces": ["x"], "namespace_annotations": {"openshift.io/node-selector": ""}}),
        ("green", {"namespaces": ["x"], "namespace_annotations": {"tenantry.io/installation": "x"}}),
        ("green", {"tolerations": ["node-role.kubernetes.io/control-plane:NoSchedule"]}),
    ):
        with pytest.raises(Invalid, match=list(fields)[-1]):
            site.file(tenant(owner), on_kubernetes.pool(tenant=owner, count=1, **fields), by="red-lead")


def test_two_tenants_names_do_not_collide_once_joined(site, kube, cray):
    site.apply(tenant("a-b"), tenant("a"))
    for first, second in (
        (on_kubernetes.pool("p", "a-b", namespaces=["c"]), on_kubernetes.pool("p", "a", namespaces=["b-c"])),
        (on_cray.pool("a-b", name="c"), on_cray.pool("a", name="b-c")),
        (on_cray.pool("a-b", name="d", group="shared"), on_cray.pool("a", name="d", group="SHARED")),
    ):
        first, second = first | {"count": 1}, second | {"count": 1}
        with pytest.raises(Invalid, match="Choose another"):
            site.file(first, second, by="red-lead")
        site.apply(first, by="red-lead")
        with pytest.raises(Invalid, match="Choose another"):
            site.file(second, by="red-lead")


def test_an_hsm_group_of_the_site_is_out_of_reach_even_before_discovery_has_seen_it(site, cray):
    cray.add_group("management", [on_cray.MANAGEMENT])
    site.until(site.apply(on_cray.pool(count=1, group="management"), by="blue-dev"), "failed")
    site.make_live(on_cray.pool(remove=True), by="blue-dev")
    assert cray.members("management") == [on_cray.MANAGEMENT]


def test_a_tenant_named_admin_gets_no_role_in_the_admin_project(site, cloud, connect_cloud):
    user = cloud.add_user("red-lead")
    connect_cloud()
    pool = {"kind": "pool", "tenant": "admin", "name": "p", "target": "cloud", "count": 1}
    site.until(site.apply(tenant("admin"), pool, by="red-lead"), "failed")
    site.sync()
    assert not list(cloud.admin.identity.role_assignments(user_id=user))
    assert not list(cloud.admin.compute.aggregates())
    with pytest.raises(Invalid, match="Only an admin"):
        site.file(
            {"kind": "project", "tenant": "admin", "name": "cloud", "target": "cloud", "adopt": True},
            by="red-lead",
        )
