"""The manual steps for setting up, resizing and removing a Slurm cluster."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from core.specs import Values
from core.wants import Want
from nodes.models import Claim
from nodes.platforms import Member, Members
from platforms.cray.discovery import APPLICATION
from platforms.cray.slurm import commands
from platforms.cray.slurm.models import Cluster
from platforms.cray.specs import HsmSpec
from platforms.cray.tenants import drain_step, occasion
from platforms.git.specs import GitSpec
from sync.steps import step
from tenants import access

FINAL_DRAIN = "final-drain"
Refs = Collection[str]


@dataclass
class Steps:
    cluster: Cluster

    def __post_init__(self) -> None:
        self.pool, self.target = self.cluster.pool, self.cluster.pool.target
        self.namespace, self.name = self.cluster.namespace, self.cluster.name

    def keycloak(self, after: Refs) -> Iterator[Want]:
        assert self.cluster.tenant is not None
        if owners := [name for name, role in access.members(self.cluster.tenant).items() if role == "owner"]:
            group = self.cluster.layout.keycloak_group
            yield self._step(
                f"keycloak-{occasion(owners)}",
                f"Put the tenant's owners in the Keycloak group {group}",
                f"TAPMS leaves the group empty. It should hold {', '.join(owners)}, and no former owner.",
                commands.join_keycloak_group(group, owners),
                after,
            )

    def configure(self, after: Refs) -> Iterator[Want]:
        """Steps for the configuration that this CSM release's operator does not do."""
        if self.cluster.release.uses_uss:
            edit = f"kubectl edit configmap -n {self.namespace} {self.name}-slurm-conf"
            yield self._step(
                "configure",
                f"Finish configuring Slurm {self.name}",
                "Give its slurm.conf the NodeName and PartitionName lines that the system's own has for "
                "these nodes. Then copy the system's sssd.conf, so that users are known.",
                [edit, *commands.copy_sssd(self.namespace, self.name)],
                after,
            )
        elif vnis := self.cluster.vnis:
            edit = f"kubectl edit configmap -n slurm-operator {self.name}-config-templates"
            yield self._step(
                "vnis",
                f"Give Slurm {self.name} its VNIs",
                f"This release has no field for them. In slurm.conf, set SwitchParameters=vnis={vnis}",
                [edit, *commands.regenerate(self.namespace, self.name)],
                after,
            )

    def commit_by_hand(self, paths: list[str], variables: Values, after: Refs) -> Want:
        return self._step(
            f"commit-{occasion(variables)}",
            f"Commit the Ansible variables of Slurm {self.name}",
            f"{self.target.name} has no VCS target. Run these in a clone of {self._repository()}.",
            commands.commit(self.name, paths, variables),
            after,
        )

    def boot(self, commit: str, variables: Values, after: Refs) -> Want:
        lines = []
        instructions = (
            "A commit alone changes nothing. These pin a CFS configuration to it, and boot with that."
        )
        for sort, xnames in self._nodes().items():
            setting = "bos_login_template" if sort == "login" else "bos_template"
            if not (source := self.target.spec.get(setting)):
                source = f'"${setting.upper()}"'
                instructions += f" First set {setting.upper()} to the BOS template that boots {sort} nodes."
            lines += commands.copy_template(
                source, self._template(sort), self._repository(), commit or '"$COMMIT"'
            )
            lines.append(commands.boot(self._template(sort), xnames))
        title = f"Boot the nodes of Slurm {self.name} with CFS and BOS"
        return self._step(f"boot-{occasion(variables)}", title, instructions, lines, after)

    def reconfigure(self, turn: int, after: Refs) -> Want:
        lines = commands.regenerate(self.namespace, self.name)
        if self.cluster.is_set_up_here:
            lines += [commands.boot(self._template(sort), xnames) for sort, xnames in self._nodes().items()]
        return step(
            self.pool,
            self.target.pk,
            f"reconfigure-{turn}",
            f"Reconfigure Slurm {self.name} after the resize",
            "Slurm learns of the change only when its configuration is made again. Then boot any new nodes.",
            lines,
            after=after,
        )

    def drain(self, leaving: list[Member]) -> Want:
        xnames = [member.name for member in leaving]
        nids = dict(
            self.target.sightings.filter(node__claims__pool=self.pool).values_list("name", "labels__nid")
        )
        compute = [member.name for member in leaving if member.role != APPLICATION]
        # Slurm knows nodes by their NIDs.
        names = [f"nid{int(nids[xname]):06}" if nids[xname] else xname for xname in compute]
        lines = commands.drain(self.namespace, self.name, names) if names else []
        instructions = (
            "Wait until no job or user is on them. Only then clear their BOS state: that shuts them down, so "
            "that the next tenant doesn't get this one's image."
        )
        lines.append(commands.clear_boot_state(xnames))
        return drain_step(self.pool, leaving, f"Slurm {self.name}", instructions, lines)

    def final_drain(self) -> Want:
        lines = commands.drain(self.namespace, self.name, None)
        instructions = "Wait until squeue lists no running job."
        if self.pool.removed and (xnames := [member.name for member in Members(self.pool).releasing]):
            lines.append(commands.clear_boot_state(xnames))
            instructions += (
                " Only then clear the nodes' BOS state, which shuts them down for their next tenant."
            )
        if not (self.cluster.is_set_up_here and HsmSpec.of(self.target).vcs):
            instructions += f" Take its keys out of group_vars in {self._repository()}."
        instructions += " Slurm is deleted when you confirm."
        return self._step(FINAL_DRAIN, f"Drain Slurm {self.name}", instructions, lines, ())

    def _step(self, name: str, title: str, instructions: str, lines: list[str], after: Refs) -> Want:
        return step(self.cluster, self.target.pk, name, title, instructions, lines, after=after)

    def _nodes(self) -> dict[str, list[str]]:
        """The xnames of the pool's compute and login nodes."""
        sightings = self.target.sightings.filter(
            node__claims__pool=self.pool, node__claims__state__in=Claim.WANTED
        )
        by_sort = defaultdict(list)
        for name, role in sightings.order_by("-role", "name").values_list("name", "role"):
            by_sort["login" if role == APPLICATION else "compute"].append(name)
        return by_sort

    def _template(self, sort: str) -> str:
        return f"{self.cluster.layout.name}-{sort}"

    def _repository(self) -> str:
        if HsmSpec.of(self.target).vcs:
            url = GitSpec.of(self.target.linked("vcs")).url
            return url.rstrip("/").rpartition("/")[2].removesuffix(".git")
        return "uss-config-management" if self.cluster.release.uses_uss else "slurm-config-management"
