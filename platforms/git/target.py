"""The `git` target, which is one branch of a repository."""

from typing import TYPE_CHECKING

from platforms.git.specs import GitSpec
from sync.models import Target
from sync.types import TargetType

if TYPE_CHECKING:
    from platforms.git.client.branch import GitBranch


class Git(TargetType["GitBranch"]):
    name = "git"
    spec = GitSpec

    def connect(self, target: Target) -> "GitBranch":
        from platforms.git.client.branch import GitBranch
        from platforms.git.client.transport import Access

        spec = GitSpec.of(target)
        files = {name: target.credential(name) for name in ("credentials", "ca_bundle", "known_hosts")}
        access = Access(username=spec.username, **files)  # type: ignore[arg-type]
        return GitBranch(spec.url, spec.branch, access, spec.author_email or None)

    def check(self, target: Target, client: "GitBranch") -> None:
        client.fetch() if GitSpec.of(target).observe_only else client.check()
        # Move the identity to the branch's head, so that a stale copy of the repository is rejected.
        if target.identity and (head := client.head_beside(target.identity)):
            Target.objects.filter(pk=target.pk, identity=target.identity).update(identity=head)

    def identity(self, client: "GitBranch") -> str:
        """A recent commit. The root commit would need a full fetch to find, and every fork shares it."""
        return client.fetch(may_be_new=True).commit

    def recognises(self, client: "GitBranch", known: str) -> bool:
        return bool(client.head_beside(known))
