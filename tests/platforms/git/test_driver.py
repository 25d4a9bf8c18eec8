import time
from contextlib import suppress
from dataclasses import replace

import pytest

from platforms.git.client.branch import GitBranch
from platforms.git.client.names import parse_remote, valid_branch, valid_path
from sandbox.processes import free_port
from sync.drivers.errors import Cause, TargetError
from tests.fixtures.git import Repository


@pytest.fixture(params=["local", *(pytest.param(way, marks=pytest.mark.slow) for way in ("https", "ssh"))])
def branch(request):
    server = request.getfixturevalue(request.param)
    return GitBranch(server.url, "integration", server.access)


def failure(url, access=None, branch="integration"):
    with pytest.raises(TargetError) as raised:
        GitBranch(url, branch, access).check()
    assert "sesame" not in str(raised.value)
    return raised.value


def test_adds_changes_and_removes_files_and_leaves_the_rest(branch, repository):
    repository.commit({"a/old.yaml": "old\n", "b/gone.yaml": "gone\n"})
    branch.check()
    edits = {"a/old.yaml": lambda old: old + b"more\n", "a/b/new.yaml": lambda _: b"new\n"}
    pushed = branch.commit(edits | {"b/gone.yaml": lambda _: None}, "Request 7")
    assert pushed.commit == repository.head()
    assert repository.files() == ["README.md", "a/b/new.yaml", "a/old.yaml"]
    assert repository.read("a/old.yaml") == "old\nmore\n"

    branch.commit({"a/b/new.yaml": lambda _: b"newer\n"}, "Request 8")
    branch.commit({"a/b/new.yaml": lambda same: same, "never": lambda _: None}, "Nothing")
    assert repository.subjects() == ["Request 8", "Request 7", "Edit by hand", "Start"]
    repository.git("fsck", "--strict")
    repository.commit({"README.md": "Moved\n"})
    assert branch.fetch().read("README.md") == b"Moved\n"


def test_a_branch_that_moved_is_edited_again_and_never_forced(branch, repository):
    def append(old):
        if old is None:
            repository.commit({"list": "theirs\n"}, "Theirs")
        return (old or b"") + b"ours\n"

    branch.commit({"list": append}, "Ours")
    assert repository.read("list") == "theirs\nours\n"
    assert repository.subjects() == ["Ours", "Theirs", "Start"]


def test_tells_whether_the_repository_has_a_commit_without_its_history(branch, repository):
    old = repository.head()
    repository.commit({"a": "a"})
    repository.commit({"b": "b"})
    assert branch.head_beside(old) == repository.head()
    assert branch.head_beside("1" * 40) == ""


def test_gives_up_on_a_branch_that_keeps_moving(repository):
    def lose(old):
        repository.commit({"list": f"{old!r}"})
        return b"ours"

    with pytest.raises(TargetError) as raised:
        GitBranch(repository.url, "integration").commit({"list": lose}, "Ours")
    assert raised.value.cause is Cause.CONFLICT
    assert "Ours" not in repository.subjects()


def test_a_protected_branch_is_reported_in_the_servers_words(https, repository):
    hook = repository.path / "hooks" / "pre-receive"
    hook.write_text("#!/bin/sh\necho branch is protected\nexit 1\n")
    hook.chmod(0o755)
    with pytest.raises(TargetError, match="branch is protected") as raised:
        GitBranch(https.url, "integration", https.access).commit({"a": lambda _: b"a"}, "Ours")
    assert raised.value.cause is Cause.RIGHTS


def test_starts_an_empty_repository_but_does_not_invent_a_misspelt_branch(tmp_path):
    empty = Repository(tmp_path)
    GitBranch(empty.url, "integration").commit({"a": lambda _: b"a"}, "First")
    assert empty.subjects() == ["First"]
    assert "no branch integratoin" in str(failure(empty.url, branch="integratoin"))


def test_leaves_a_checked_out_branch_alone(repository):
    assert "bare repository" in str(failure(str(repository.clone)))


@pytest.mark.parametrize("path", ["folder", "README.md/below", "link", "../outside", ".git/config"])
def test_writes_only_regular_files_inside_the_repository(repository, path):
    (repository.clone / "link").symlink_to("README.md")
    repository.commit({"folder/file": "kept"})
    with pytest.raises(TargetError) as raised:
        GitBranch(repository.url, "integration").commit({path: lambda _: b"ours"}, "Ours")
    assert raised.value.cause is Cause.REFUSED


def test_https_check_names_what_is_wrong(https, tmp_path):
    url, access = https.url, https.access
    (tmp_path / "wrong").write_text("wrong")
    assert failure(url, replace(access, credentials=tmp_path / "absent")).cause is Cause.CREDENTIALS
    assert failure(url, replace(access, ca_bundle=tmp_path / "wrong")).cause is Cause.CREDENTIALS
    assert failure(url, replace(access, ca_bundle=None)).cause is Cause.CERTIFICATE
    assert failure(url, replace(access, credentials=tmp_path / "wrong")).cause is Cause.LOGIN
    assert failure(url, replace(access, username="reader")).cause is Cause.RIGHTS
    assert failure(url.replace("site", "other"), access).cause is Cause.ADDRESS
    assert failure(f"https://127.0.0.1:{free_port()}/site.git", access).cause is Cause.ADDRESS
    GitBranch(url.replace("//", "//writer@"), "integration", replace(access, username="")).check()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (
            lambda request: request.answer(200, b"<h1>Sign in</h1>", {"Content-Type": "text/html"}),
            Cause.GARBLED,
        ),
        (lambda request: request.answer(200), Cause.GARBLED),
        (lambda request: request.answer(302, headers={"Location": "/login"}), Cause.ADDRESS),
        (lambda request: request.answer(500), Cause.SERVER),
        (lambda request: request.answer(429), Cause.BUSY),
    ],
)
def test_a_reply_that_is_not_git_never_passes_for_an_empty_repository(https, fault, cause):
    https.fault = fault
    with pytest.raises(TargetError) as raised:
        GitBranch(https.url, "integration", https.access).fetch()
    assert raised.value.cause is cause


def test_a_silent_server_times_out(https, ssh):
    https.fault = lambda request: time.sleep(1)
    assert failure(https.url, replace(https.access, timeout=0.2)).cause is Cause.TIMEOUT
    assert failure(ssh.url, replace(ssh.access, username="stalled", timeout=0.4)).cause is Cause.TIMEOUT


def test_an_answer_that_drips_times_out(https):
    def drip(request):
        request.send_response(200)
        request.send_header("Content-Type", "application/x-git-upload-pack-advertisement")
        request.end_headers()
        with suppress(OSError):
            for _ in range(200):
                request.wfile.write(b"f")
                time.sleep(0.02)

    https.fault = drip
    assert failure(https.url, replace(https.access, timeout=0.15)).cause is Cause.TIMEOUT


def test_ssh_check_names_what_is_wrong(ssh):
    assert failure(ssh.url, ssh.using(credentials="stranger")).cause is Cause.LOGIN
    assert failure(ssh.url, ssh.using(credentials="absent")).cause is Cause.CREDENTIALS
    assert failure(ssh.url, ssh.using(known_hosts="other_hosts")).cause is Cause.CERTIFICATE
    assert failure(f"{ssh.url}-other", ssh.access).cause is Cause.ADDRESS
    assert failure(f"ssh://127.0.0.1:{free_port()}/site.git", ssh.access).cause is Cause.ADDRESS


@pytest.mark.parametrize(
    ("validate", "text"),
    [
        *((valid_branch, name) for name in ["", "-f", "a..b", "a b", "a.lock", "refs/tags/v1", "a\nb", "a/"]),
        *((valid_path, path) for path in ["", "/a", "a//b", "a/../b", "a/.GIT/b", "a\\b", "a\n"]),
        (parse_remote, "https://user:secret@git.example.org/site.git"),
        (parse_remote, "http://git.example.org/site.git"),
        (parse_remote, "git://git.example.org/site.git"),
        (parse_remote, "site.git"),
    ],
)
def test_refuses_bad_names(validate, text):
    with pytest.raises(ValueError, match=r"\w"):
        validate(text)


def test_reads_scp_style_addresses():
    remote = parse_remote("git@git.example.org:site/config.git")
    assert (remote.transport, remote.user, remote.path) == ("ssh", "git", "site/config.git")
