"""One branch of a Git repository: read its files, and add commits to it. Nothing is kept on disk."""

import stat
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

from dulwich.object_store import ObjectStoreGraphWalker, commit_tree_changes
from dulwich.objects import Blob, Commit, ObjectID, Tree
from dulwich.refs import HEADREF, Ref
from dulwich.repo import MemoryRepo, Repo

from platforms.git.client.names import parse_remote, valid_branch, valid_path
from platforms.git.client.transport import Access, exchange
from sync.drivers.errors import Cause, TargetError

ATTEMPTS = 5
REGULAR_FILE = stat.S_IFREG | 0o644

Edit = Callable[[bytes | None], bytes | None]  # maps old content to new; None means no file


class Snapshot:
    """The files of one commit. In a repository with no commits, `commit` is empty."""

    def __init__(self, objects: MemoryRepo, head: ObjectID | None) -> None:
        self.objects = objects
        self.head = head
        self.commit = head.decode() if head else ""

    def read(self, path: str) -> bytes | None:
        entry = self._entry(path)
        return self.objects[entry[1]].as_raw_string() if entry else None

    def edited(self, edits: Mapping[str, Edit], message: str, author: str) -> "Snapshot":
        """A commit on top of this one, or this one if the edits change nothing."""
        store = self.objects.object_store
        changes: list[tuple[bytes, int | None, ObjectID | None]] = []
        for path, edit in edits.items():
            before = self.read(path)
            after = edit(before)
            if after is None and before is not None:
                changes.append((path.encode(), None, None))
            elif after is not None and after != before:
                blob, entry = Blob.from_string(after), self._entry(path)
                store.add_object(blob)
                changes.append((path.encode(), entry[0] if entry else REGULAR_FILE, blob.id))
        if not changes:
            return self
        commit = Commit()
        commit.tree = commit_tree_changes(store, self._root(), changes)
        commit.parents = [self.head] if self.head else []
        commit.author = commit.committer = author.encode()
        commit.author_time = commit.commit_time = int(time.time())
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = f"{message.strip()}\n".encode()
        store.add_object(commit)
        return Snapshot(self.objects, commit.id)

    def _root(self) -> Tree:
        return cast(Tree, self.objects[cast(Commit, self.objects[self.head]).tree]) if self.head else Tree()

    def _entry(self, path: str) -> tuple[int, ObjectID] | None:
        with _refusing():
            *folders, name = valid_path(path).encode().split(b"/")
        tree = self._root()
        for folder in folders:
            if folder not in tree:
                return None
            if not stat.S_ISDIR(tree[folder][0]):
                raise TargetError(Cause.REFUSED, f"{folder.decode()}, on the way to {path}, is not a folder.")
            tree = cast(Tree, self.objects[tree[folder][1]])
        if name in tree and not stat.S_ISREG(tree[name][0]):
            raise TargetError(Cause.REFUSED, f"{path} is a folder or a link in the repository, not a file.")
        return tree[name] if name in tree else None  # noqa: SIM401 (a Tree has no `get`)


class _Offer(ObjectStoreGraphWalker):
    """Advertises one commit to the server, and records whether the server has it too."""

    def __init__(self, commit: str) -> None:
        super().__init__([ObjectID(commit.encode())], lambda commit: [])
        self.is_shared = False

    def ack(self, sha: ObjectID) -> None:
        self.is_shared = True


class GitBranch:
    """Keeps the last snapshot, so reading a branch that has not moved only lists refs."""

    def __init__(self, url: str, branch: str, access: Access | None = None, email: str | None = None) -> None:
        with _refusing():
            self.remote = parse_remote(url)
            self.ref = Ref(f"refs/heads/{valid_branch(branch)}".encode())
        self.url, self.branch, self.access = url, branch, access or Access()
        self.author = f"Tenantry <{email or 'tenantry@localhost'}>"
        self._last = Snapshot(MemoryRepo(), None)
        self._related = "", b""  # the last (commit, head) pair that `head_beside` confirmed

    def check(self) -> None:
        """Prove that we can read the branch and may start a push, without changing anything."""
        snapshot = self.fetch()
        self._send(snapshot, lambda refs: {})

    def fetch(self, *, may_be_new: bool = False) -> Snapshot:
        """Fetch the head. Unless `may_be_new`, fail if a repository that had commits now lists none."""
        last, objects = self._last, MemoryRepo()

        def wanted(refs: Mapping[Ref, ObjectID], depth: int | None = None) -> list[ObjectID]:
            return [refs[self.ref]] if refs.get(self.ref, last.head) != last.head else []

        with exchange(self.url, self.remote, self.access) as client:
            refs = client.fetch(self.remote.path, objects, wanted, depth=1, ref_prefix=[b"refs/heads/"]).refs
            head = refs.get(self.ref)
            if head is None and any(ref.startswith(b"refs/heads/") for ref in refs):
                raise TargetError(Cause.ADDRESS, f"{self.url} has no branch {self.branch}. Create it first.")
            if head is None and last.head and not may_be_new:
                raise TargetError(Cause.GARBLED, f"{self.url} lists no branches, although it had some.")
            if head != last.head:
                fetched = Snapshot(objects, head)
                fetched._root()  # raises if the pack was cut short
                self._last = last = fetched
        return last

    def head_beside(self, commit: str) -> str:
        """The branch's newest commit if the repository also has `commit`, on any branch or none. Else "".

        We have no history to search, so we send `commit` as a "have" and see if the server acknowledges it.
        """
        head = self.fetch().head
        if head and commit != head.decode() and (commit, head) != self._related:
            offer = _Offer(commit)
            with exchange(self.url, self.remote, self.access) as client:
                # Version 2 of the protocol skips that answer when the pack is asked for in the same call.
                client.fetch_pack(
                    self.remote.path, lambda refs, depth=None: [head], offer, len, depth=1, protocol_version=0
                )
            if not offer.is_shared:
                return ""
            self._related = commit, head
        return head.decode() if head else ""

    def commit(self, edits: Mapping[str, Edit], message: str) -> Snapshot:
        """Apply the edits to the newest files and push. If someone pushes first, start again from theirs."""
        base = self.fetch()
        for _ in range(ATTEMPTS):
            edited = base.edited(edits, message, self.author)
            if edited is base:
                return base
            refusal = self._push(base, edited)
            if refusal is None:
                self._last = edited
                return edited
            # Servers report a lost race in many ways, so check whether the branch has moved.
            tried, base = base, self.fetch()
            if base.head == tried.head:
                raise TargetError(Cause.RIGHTS, f"{self.url} refused the push to {self.branch}: {refusal}")
        raise TargetError(Cause.CONFLICT, f"Others moved {self.branch} {ATTEMPTS} times while we committed.")

    def _push(self, base: Snapshot, edited: Snapshot) -> str | None:
        """Returns None if the push was accepted, or else the reason."""
        moved = False

        def fast_forward(refs: dict[Ref, ObjectID]) -> dict[Ref, ObjectID]:
            nonlocal moved
            moved = refs.get(self.ref) != base.head
            return {} if moved else {self.ref: cast(ObjectID, edited.head)}

        refusal = self._send(edited, fast_forward)
        return "the branch moved" if moved else refusal

    def _send(self, snapshot: Snapshot, update: Callable[[Any], dict[Ref, ObjectID]]) -> str | None:
        output: list[bytes] = []
        with exchange(self.url, self.remote, self.access) as client:
            self._refuse_checked_out_branch()
            pack: Any = snapshot.objects.generate_pack_data
            result = client.send_pack(self.remote.path.encode(), update, pack, progress=output.append)
        default_refusal = None if self.remote.transport == "local" else "it gave no verdict"
        refusal = (result.ref_status or {}).get(self.ref, default_refusal)
        return refusal and " ".join([refusal, *b"".join(output).decode(errors="replace").split()])[:400]

    def _refuse_checked_out_branch(self) -> None:
        """Refuse as a Git server would: the work tree would appear to revert our commit."""
        if self.remote.transport == "local":
            with Repo(self.remote.path) as repository:
                if not repository.bare and self.ref in repository.refs.follow(HEADREF)[0]:
                    message = f"{self.branch} is checked out in {self.url}. Use a bare repository."
                    raise TargetError(Cause.REFUSED, message)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise TargetError(Cause.REFUSED, str(error)) from error
