from pathlib import Path

import pytest
import yaml

from platforms.openstack.installer import ManifestError, install_config_lines, patch_manifest, provider_spec

MANIFEST = (Path(__file__).parent / "data/worker-machineset.yaml").read_text()
GROUP = "5fff614c-4a3f-4a46-a91b-345a91818f08"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_group_changes(encoding, newline):
    patched = patch_manifest(MANIFEST.replace("\n", newline).encode(encoding), GROUP)
    kept = MANIFEST.replace("          serverGroupName: ostest-worker\n", "")
    assert patched == f"{kept}          serverGroupID: {GROUP}\n"


def test_every_machine_set_of_a_file_is_patched_and_the_rest_is_kept():
    secret = {"kind": "Secret", "data": {"enabled": "yes"}}
    documents = [secret, {"kind": "List", "items": [yaml.safe_load(MANIFEST)]}, yaml.safe_load(MANIFEST)]
    other, listed, plain = yaml.safe_load_all(patch_manifest(yaml.safe_dump_all(documents).encode(), GROUP))
    assert other == secret
    assert [provider_spec(each)["serverGroupID"] for each in (*listed["items"], plain)] == [GROUP, GROUP]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no MachineSet"),
        (MANIFEST.replace("kind: MachineSet", "kind: Machine"), "no MachineSet"),
        (MANIFEST.replace("Openstack", "AWS"), "not for OpenStack"),
        ("kind: MachineSet\nspec: [3]", "not for OpenStack"),
        ("kind: MachineSet\n\tspec: {}", "Line 2"),
        (MANIFEST * 1000, "larger than"),
    ],
    ids=lambda value: value[:20],
)
def test_another_file_is_refused(text, words):
    with pytest.raises(ManifestError, match=words):
        patch_manifest(text.encode(), GROUP)


def test_the_lines_for_install_config():
    (workers,) = yaml.safe_load(install_config_lines("anti-affinity"))["compute"]
    assert workers == {"name": "worker", "platform": {"openstack": {"serverGroupPolicy": "anti-affinity"}}}
