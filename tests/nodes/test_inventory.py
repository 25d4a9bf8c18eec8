import io

import pytest
from django.core.management import CommandError, call_command

from core.errors import Invalid
from core.models import Record
from nodes.models import Claim, Node, Sighting
from tests.fixtures.toy import System, pool


def connect(site, name, **fields):
    site.make_live({"kind": "target", "name": name, "type": "toy", **fields})


def offered(target):
    return sorted(Sighting.objects.filter(target__name=target, offered=True).values_list("name", flat=True))


def run(*arguments):
    call_command(*map(str, arguments), stdout=(out := io.StringIO()))
    return out.getvalue()


@pytest.mark.parametrize(
    ("offer", "names"),
    [(None, []), ("all", ["gpu1", "n1", "n2"]), ("n[2-3],head", ["n2"]), ({"rack": "r9"}, ["gpu1"])],
)
def test_only_what_the_offer_names_is_offered(site, toy_systems, offer, names):
    system = toy_systems["toy"] = System(2)
    system.add("gpu1", rack="r9")
    system.add("head", rack="r9", reserved="control plane")
    connect(site, "toy", offer=offer)
    assert (offered("toy"), Node.objects.count(), system.writes) == (names, 4, [])


def test_two_sightings_are_one_machine_by_hardware_or_a_link_and_never_by_name(site, toy_systems):
    for name in ("a", "b"):
        toy_systems[name] = System(1)
        toy_systems[name].add(f"{name}-same", uuid="4C4C4544-0042")
        toy_systems[name].add(f"{name}-blank", uuid="00000000-0000-0000-0000-000000000000")
        connect(site, name)
    assert (Node.objects.count(), Node.objects.get(name="a-same").sightings.count()) == (5, 2)
    with pytest.raises(Invalid, match="Say which"):
        site.file({"kind": "node", "name": "n1", "rack": "r1"})
    site.apply({"kind": "node", "name": "n1@a", "names": {"b": "n1"}})
    assert Node.objects.get(name="n1").sightings.count() == 2


def test_a_name_belongs_to_one_node(site, toy, toy_systems):
    def link(node, **names):
        return {"kind": "node", "name": node, "names": names}

    toy_systems["b"] = System(0)
    toy_systems["b"].add("m1")
    connect(site, "b")
    with pytest.raises(Invalid, match="unlisted on b is n1"):
        site.file(link("n1", b="unlisted"), link("n2", b="unlisted"))
    site.apply(link("n1", b="m1"))
    with pytest.raises(Invalid, match="m1 on b is n1"):
        site.file(link("n2", b="m1"))
    site.apply(link("n2", b="m1"), link("n1"))
    assert Sighting.objects.get(name="m1").node.name == "n2"


def test_a_vanished_node_is_missing_and_an_empty_listing_means_unknown(site, toy):
    del toy.hardware["n8"]
    site.sync()
    missing = site.api("admin").get("/api/v1/nodes/?state=missing").json()["results"]
    assert [row["name"] for row in missing] == ["n8"]
    toy.hardware.clear()
    site.sync()
    assert Sighting.objects.filter(missing_since=None).count() == 7
    assert "suddenly lists no nodes" in site.reasons()


def test_an_import_outranks_discovery_and_names_bad_rows(site, toy, tmp_path):
    file = tmp_path / "nodes.csv"
    file.write_text("Name;Rack;CPUs\nn1;007;64\nspare;r2;\n")
    run("import", "nodes", file, "--approve")
    toy.hardware["n1"]["memory_gib"] = 512
    site.sync()
    assert Node.objects.values_list("rack", "cpus", "memory_gib").get(name="n1") == ("007", 64, 512)
    file.write_text("name,cpus\nn1,4\nn2,many\n")
    with pytest.raises(CommandError, match=r"row 3\.cpus"):
        run("import", "nodes", file)
    file.write_text("name,cpus\n,4\n,8\n")
    with pytest.raises(CommandError, match=r"row 3\.name: This field is required"):
        run("import", "nodes", file)


def test_lists_page_filter_and_export(site, toy):
    site.make_live(pool(nodes="n[1-2]"))
    admin = site.api("admin")
    first = admin.get("/api/v1/nodes/?target=toy&limit=5").json()
    assert (first["count"], len(first["results"]), len(admin.get(first["next"]).json()["results"])) == (
        8,
        5,
        3,
    )
    assert admin.get("/api/v1/nodes/?state=free").json()["count"] == 6
    assert admin.get("/api/v1/nodes/?gpus=many").status_code == 400
    assert b"".join(admin.get("/api/v1/nodes/?format=csv").streaming_content).count(b"\n") == 9
    assert [site.api(name).get("/api/v1/nodes/").json()["count"] for name in ("blue-dev", "red-lead")] == [
        2,
        0,
    ]
    assert "/api/v1/requests/{id}/approve/" in admin.get("/api/v1/schema/").text


def test_nodes_are_listed_in_natural_order(site, toy):
    toy.add("n10")
    site.sync()
    rows = site.api("admin").get("/api/v1/nodes/?ordering=-name&limit=2").json()["results"]
    assert [row["name"] for row in rows] == ["n10", "n8"]


def test_an_export_loads_into_an_empty_installation(site, toy, toy_systems, tmp_path):
    site.apply(pool(nodes="n[1-2]"), {"kind": "node", "name": "n1", "rack": "0302"})
    exported = run("export")
    (tmp_path / "site.yaml").write_text(exported)
    call_command("flush", interactive=False)
    assert not Record.objects.exists()
    assert "is live" in run("apply", tmp_path / "site.yaml", "--approve", "--wait")
    assert (run("export"), run("sync")) == (exported, "All is live.\n")


def test_a_node_on_two_targets_is_listed_with_its_role_where_it_serves(site, toy_systems):
    for name in ("one", "two"):
        toy_systems[name] = System(size=0)
        toy_systems[name].add("n1", serial="abc", role=f"role on {name}")
        site.make_live({"kind": "target", "name": name, "type": "toy", "offer": "all"})

    def role(query=""):
        return site.api("admin").get(f"/api/v1/nodes/?{query}").json()["results"][0]["role"]

    assert [role("target=one"), role("target=two")] == ["role on one", "role on two"]
    site.apply(pool(tenant=None, target="two", nodes="n1"))
    site.until(lambda: Claim.objects.filter(state="held").exists())
    assert role() == "role on two"
