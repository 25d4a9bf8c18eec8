"""Build a deployment again for a request, and say in the plan what that disturbs."""

from collections import defaultdict
from collections.abc import Collection

from core.bulk import among
from core.changes import Change, Draft
from core.errors import Invalid
from core.text import brief, counted
from nodes.models import Claim
from nodes.pci import iommu
from platforms.nova_config import checks, delivery, options, rules, scheduler
from platforms.nova_config.build import Build
from platforms.nova_config.models import Deployment
from platforms.nova_config.rollout import Effect, has_stable_secret, rollout
from platforms.nova_config.specs import DeploymentSpec
from platforms.nova_config.state import State
from platforms.nova_config.values_file import FILTER

EFFECTS = {
    Effect.RESTARTED: "restart, by rolling update,",
    Effect.RECREATED: "are deleted and recreated, all at once,",
    Effect.STARTED: "start",
    Effect.STOPPED: "stop",
}


def rebuild(deployment: Deployment, change: Change, draft: Draft, described: Collection[int]) -> None:
    """Plan notes go on `change`. `described` are the ids of nodes whose devices the request changes."""
    with change.blamed():
        try:
            build = Build(State(deployment), delivery.live_labels(deployment))
            checks.check(build)
        except ValueError as error:
            named = (name for name in change.after or () if "_" in name and name.rstrip("s") in str(error))
            raise Invalid({next(named, "non_field_errors"): [str(error)]}) from error
    Outcome(build, change, draft).describe_and_save(described)


class Outcome:
    def __init__(self, build: Build, change: Change, draft: Draft) -> None:
        self.build, self.change, self.draft = build, change, draft
        self.deployment = build.state.deployment
        self.cloud = self.deployment.targets.get("target")
        self.ids = {host.name: host.id for host in build.state.hosts}
        self.served = build.offers.served()

    def describe_and_save(self, described: Collection[int]) -> None:
        build, deployment = self.build, self.deployment
        for name in build.overwritten:
            self._danger(f"This replaces what {DeploymentSpec.of(deployment).path} has for {name}.")
        for finding in build.new_findings:
            (self._warn if finding.level == "warning" else self._say)(f"{finding.where}: {finding.message}")
        if (
            DeploymentSpec.of(deployment).adopt
            and build.state.outline is None
            and not (deployment.revision or build.labels)
        ):
            self._say(
                "We have not read the values that run now. If they are these, no node's options change."
            )
            disturbed = set()
        else:
            self._scheduler()
            disturbed = self._rollout()
        self._devices(described)
        self._labels()
        self._pools(disturbed)
        self._save(disturbed, described)

    def _say(self, text: str) -> None:
        self.draft.say(self.change, text)

    def _warn(self, text: str) -> None:
        self.draft.warn(self.change, text)

    def _danger(self, text: str) -> None:
        self.draft.danger(self.change, text)

    def _scheduler(self) -> None:
        before, after = (each.options(each.default) for each in (self.build.old_release, self.build.release))
        if all(before.get(section) == after.get(section) for section in options.SCHEDULER_SECTIONS):
            return
        old, new = scheduler.of(before), scheduler.of(after)
        self._danger(f"This changes how the whole cloud places servers. Filters: {', '.join(new.filters)}.")
        adds = any(name.startswith(FILTER) for name in self.build.keys)
        if adds and not rules.lines(before, "filter_scheduler", "enabled_filters"):
            self._warn(
                "We add to Nova's default filters. If another file lists yours, give them as site_filters."
            )
        for consequence in scheduler.consequences(self.cloud, old, new):
            self._warn(consequence)

    def _rollout(self) -> set[str]:
        build = self.build
        stable = DeploymentSpec.of(self.deployment).memcache_key_is_set or has_stable_secret(build.release)
        labels = {
            old.name: (old.labels, new.labels) for old, new in zip(build.old_hosts, build.hosts, strict=True)
        }
        change = rollout(
            build.old_release, build.release, labels, stable_secret=stable or not build.needs_deploying
        )
        for effect, wording in EFFECTS.items():
            if names := change.pods.get(effect):
                self._warn(f"Compute pods {wording} on {counted(len(names), 'node')}: {brief(names, 2000)}.")
        if change.control_plane:
            why = "" if stable else " Every upgrade restarts all of Nova until memcache_secret_key is set."
            self._warn(f"Nova's APIs, scheduler and conductor restart.{why}")
        return {name for names in change.pods.values() for name in names}

    def _devices(self, described: Collection[int]) -> None:
        offers = self.build.offers
        offered = {
            name: offers.devices[name]
            for name, (before, after) in self.build.options.items()
            if name in offers.devices
            and (
                self.ids[name] in described
                or rules.device_spec_lines(before) != rules.device_spec_lines(after)
            )
        }
        devices = [device for found in offered.values() for device in found]
        unflagged = [each for each in devices if not (each.passthrough and each.node_id in described)]
        for warning in iommu.shared_groups(unflagged, {node: name for name, node in self.ids.items()}):
            self._warn(warning)
        if blind := [name for name in offered if not offers.recorded[self.ids[name]]]:
            self._warn(f"No devices are recorded on {brief(blind)}, so their IOMMU groups are unchecked.")
        nameless = {
            f"{each.vendor}:{each.product}"
            for each in devices
            if not any(offers.aliases_for(each)) and each.is_gpu
        }
        if nameless:
            self._say(f"No flavor can ask for {', '.join(sorted(nameless))} until an alias names it.")
        on_cloud = (
            set(self.cloud.sightings.values_list("node", flat=True)) if self.cloud else self.ids.values()
        )
        if self.cloud and (unlinked := [name for name in offered if self.ids[name] not in on_cloud]):
            self._warn(
                f"Pools get no GPU flavors on {brief(unlinked)} until they are linked to {self.cloud.name}."
            )

    def _labels(self) -> None:
        old, new, moves = self.deployment.labels, self.build.labels, defaultdict(list)
        for name in (name for name in {*old, *new} if old.get(name) != new.get(name)):
            moves[new.get(name, "")].append(name)
        key = DeploymentSpec.of(self.deployment).label_key
        when = "Once the values are deployed, the" if self.build.needs_deploying else "The"
        for value, names in sorted(moves.items()):
            self._say(
                f"{when} label {f'{key}={value} goes on' if value else f'{key} comes off'} {brief(names)}."
            )

    def _pools(self, disturbed: set[str]) -> None:
        """Render affected pools again, as their flavors depend on these settings. Warn of lost devices."""
        old, new = self.deployment.served, self.served
        names = {
            node: name
            for name, node in self.ids.items()
            if name in disturbed or old.get(name) != new.get(name)
        }
        claims = Claim.objects.filter(state__in=Claim.WANTED, pool__isnull=False, pool__target=self.cloud)
        losers = defaultdict(list)
        for node, pool, key in among(claims.values_list("node", "pool", "pool__key"), "node", names):
            self.draft.touch([pool])
            had, has = old.get(names[node], {}), new.get(names[node], {})
            if any(has.get(alias, 0) < count for alias, count in had.items()):
                losers[key].append(names[node])
        for key, nodes in sorted(losers.items()):
            self._danger(
                f"The pool {key} loses devices on {brief(nodes)}. Servers with them may not restart."
            )

    def _save(self, disturbed: set[str], described: Collection[int]) -> None:
        deployment, build = self.deployment, self.build
        built = {
            "keys": build.keys,
            "labels": build.labels,
            "awaited": build.awaited,
            "blocked": bool(build.premature),
            "served": self.served,
            "replaces": DeploymentSpec.of(deployment).adopt and build.state.outline is not None,
        }
        # A hardware-only request that changes nothing here must not wait for the deployment.
        concerns_it = self.change.kind in delivery.KINDS or any(
            self.ids[name] in described for name in build.awaited
        )
        if not concerns_it and all(getattr(deployment, name) == value for name, value in built.items()):
            return
        built["previous_labels"] = build.live_labels
        if build.needs_deploying:
            pending = [] if delivery.is_deployed(deployment) else deployment.disturbed
            built["disturbed"] = sorted({*pending, *(self.ids[name] for name in disturbed)})
            built["revision"], built["by_command"] = deployment.revision + 1, delivery.by_command(deployment)
            built["scheduler"] = scheduler.known(build.release.options(build.release.default))
            if built["by_command"]:
                self._warn("The worker deploys this by itself, as soon as it is committed.")
        Deployment.objects.filter(pk=deployment.pk).update(**built)
        self.draft.touch([deployment.pk])
