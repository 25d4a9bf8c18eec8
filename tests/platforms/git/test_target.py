import pytest
import yaml

from core.errors import Invalid
from sync import actions
from sync.models import Resource
from tests.fixtures.git import Repository, git, keys

pytestmark = pytest.mark.slow
THEIRS = "# Kept by the site\nmotd:   hello\n"


@pytest.fixture
def site(site, repository, keys_kind, monkeypatch):
    monkeypatch.setattr("sync.reconciler.LINGER", 0)
    site.make_live(repository.target())
    return site


def test_a_request_is_one_commit_and_its_removal_leaves_what_was_there(site, repository):
    repository.commit({"vars/old.yaml": THEIRS + "size: 1\n"})
    request = site.make_live(keys("old", size=2, colour="blue"), keys("new", **{"deep.id": "0302"}))
    assert repository.subjects()[:2] == [f"Tenantry request {request.pk}: keys new, keys old", "Edit by hand"]
    assert repository.read("vars/old.yaml") == THEIRS + "size: 2\ncolour: blue\n"
    assert yaml.safe_load(repository.read("vars/new.yaml")) == {"deep": {"id": "0302"}}

    ours = repository.head()
    repository.commit({"README.md": "Moved on\n"})
    site.sync()
    assert repository.subjects()[0] == "Edit by hand"
    assert {file.facts["commit"] for file in Resource.objects.filter(type="yaml-file")} == {ours}

    site.make_live(*({"kind": "keys", "name": name, "remove": True} for name in ("old", "new")))
    assert repository.files() == ["README.md", "vars/old.yaml"]
    assert repository.read("vars/old.yaml") == THEIRS + "size: 1\n"


def test_a_key_removed_by_hand_comes_back(site, repository):
    site.make_live(keys("one", size=2))
    repository.commit({"vars/one.yaml": THEIRS})
    site.sync()
    assert repository.read("vars/one.yaml") == THEIRS + "size: 2\n"


@pytest.mark.parametrize("broken", ["size: [\n", "size: &shared 1\nother: *shared\n"])
def test_a_file_that_cannot_be_edited_waits_alone_and_untouched(site, repository, broken):
    repository.commit({"vars/bad.yaml": broken})
    request = site.apply(keys("bad", size=2), keys("good", size=2))
    site.until(lambda: "vars/bad.yaml" in site.reasons())
    assert site.status(site.record("keys", "good")) == "live"
    assert repository.read("vars/bad.yaml") == broken
    repository.commit({"vars/bad.yaml": THEIRS})
    site.until(request)


def test_connects_over_https_with_files_from_the_credentials_folder(site, https):
    files = {
        "credentials": site.credential("password", "wrong"),
        "ca_bundle": site.credential("ca.pem", https.access.ca_bundle.read_text()),
    }
    site.until(
        site.apply({"kind": "target", "name": "vcs", "url": https.url, "username": "writer", **files}),
        "failed",
    )
    assert "401" in site.reasons()
    site.credential("password", "open:sesame")
    site.sync()
    site.make_live(keys("one", size=2))


def test_a_password_in_the_address_is_refused(site):
    with pytest.raises(Invalid, match="credentials file"):
        site.file({"kind": "target", "name": "vcs", "url": "https://me:secret@vcs.example.org/site.git"})


@pytest.mark.parametrize("other", ["unrelated", "empty", "a fork that fell behind"])
def test_another_repository_gets_no_write_until_an_admin_accepts_it(site, repository, tmp_path, other):
    elsewhere = Repository(tmp_path / "elsewhere")
    if other == "unrelated":
        elsewhere.commit({"README.md": "Another site\n"})
    elif other != "empty":
        repository.git("push", "--quiet", elsewhere.url, "integration")
    request = site.make_live(keys("one", size=2))
    site.sync()
    before = elsewhere.git("for-each-ref")

    site.apply(elsewhere.target())
    site.sync()
    assert "different system" in site.reasons()
    assert elsewhere.git("for-each-ref") == before
    actions.accept_identity(site.record("target", "vcs"), actor=site.user("admin"))
    site.sync()
    site.until(request)
    assert elsewhere.read("vars/one.yaml") == "size: 2\n"


def test_a_forced_push_another_branch_and_a_mirror_are_the_same_repository(site, repository, tmp_path):
    site.make_live(keys("one", size=2))
    site.sync()
    repository.git("branch", "--force", "next", "integration~")
    git(repository.clone, "push", "--quiet", "--force", repository.url, "integration")
    site.sync()
    assert repository.read("vars/one.yaml") == "size: 2\n"

    repository.branch = "next"
    site.make_live(repository.target())
    site.sync()
    assert repository.read("vars/one.yaml") == "size: 2\n"

    mirror = Repository(tmp_path / "mirror", "next")
    repository.git("push", "--quiet", "--mirror", mirror.url)
    site.make_live(mirror.target(), keys("one", size=3))
    assert mirror.read("vars/one.yaml") == "size: 3\n"
