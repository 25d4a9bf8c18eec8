"""Builds a deployment's values and labels from its records, and compares with the last approved."""

from functools import cached_property

from platforms.nova_config import options, pci_rules, rules, scheduler, traps
from platforms.nova_config.chart import Options
from platforms.nova_config.compose import in_stable_order
from platforms.nova_config.helm import Values
from platforms.nova_config.state import Offers, State, card
from platforms.nova_config.values_file import FILTER, OVERRIDES_KEY, equivalent, value_at


class Build:
    """Raises ValueError when records contradict each other. `live_labels` are those that nodes have now."""

    def __init__(self, state: State, live_labels: dict[str, str]) -> None:
        self.state, self.live_labels = state, live_labels
        self.keys = self._base_keys()
        base = state.release(self.keys)
        self.blueprint = state.blueprint(base.options(base.default))
        self.labels, confs = self.blueprint.compose(state.computes)
        if overrides := self.blueprint.overrides(state.computes, self._ordered(confs)):
            self.keys[OVERRIDES_KEY] = overrides
        self.old_release, self.old_hosts = state.approved, state.labelled(state.deployment.labels)
        self.release, self.hosts = state.release(self.keys), state.labelled(self.labels)

    def _base_keys(self) -> Values:
        deployment, file = self.state.deployment, self.state.file
        base = options.of_spec(deployment.spec)
        for alias in deployment.parts("pci-alias"):
            base.setdefault("pci", {}).setdefault("alias", []).extend(options.alias_lines(alias.spec))
        # An adopted key that no record sets any more is deleted, not restored to its original value.
        before = (file.before or {}) if file else {}
        adopted = [name for name, old in before.items() if old is not None and not name.startswith(FILTER)]
        return dict.fromkeys(adopted) | scheduler.keys(deployment) | options.base_keys(base)

    def _ordered(self, confs: dict[str, Values]) -> dict[str, Values]:
        """Keep entries for labels in use: a moving node has its old label until the deploy is done."""
        in_use = {value for name, value in self.live_labels.items() if name in self.labels}
        ours = (entry for entry in self.state.approved.labels if entry.key == self.blueprint.label_key)
        return in_stable_order(confs, {entry.values[0]: entry.conf for entry in ours if entry.values}, in_use)

    @property
    def needs_deploying(self) -> bool:
        old, new = self.state.deployment.keys, self.keys
        return not all(equivalent(name, old.get(name), new.get(name)) for name in {*old, *new})

    @cached_property
    def overwritten(self) -> list[str]:
        """Keys that we don't own yet, and that the site's file sets to another value."""
        owned = (self.state.file.written or {}) if self.state.file else {}
        theirs = {name: value_at(self.state.outline, name) for name in self.keys if name not in owned}
        return [
            name
            for name, value in theirs.items()
            if value is not None and not equivalent(name, self.keys[name], value)
        ]

    @cached_property
    def new_findings(self) -> list[traps.Finding]:
        """Findings that this build adds. Old ones show on the deployment's page, and block nothing."""
        known = set(traps.findings(self.old_release, self.old_hosts))
        return [finding for finding in traps.findings(self.release, self.hosts) if finding not in known]

    @cached_property
    def options(self) -> dict[str, tuple[Options, Options]]:
        """Each compute node's options, before and after."""
        old, new = self.old_release, self.release
        pairs = zip(self.old_hosts, self.hosts, strict=True)
        entries = ((was.name, old.entry(was.labels), new.entry(now.labels)) for was, now in pairs)
        return {name: (old.options(was), new.options(now)) for name, was, now in entries if was and now}

    @cached_property
    def offers(self) -> Offers:
        return Offers(self.release, self.hosts)

    @cached_property
    def premature(self) -> dict[str, set[str]]:
        """Devices that a profile or exception passes through with no known IOMMU group, by node name."""
        found = {}
        for host in self.hosts:
            if unknown := [
                each for each in self.offers.devices.get(host.name, ()) if each.iommu_group is None
            ]:
                layers = (layer for layer in self.blueprint.layers(host) if not layer.verbatim)
                specs = [spec for layer in layers for spec in rules.device_specs(layer.options)]
                found[host.name] = {each.address for each in unknown if pci_rules.offers(specs, *card(each))}
        return {name: addresses for name, addresses in found.items() if addresses}

    @cached_property
    def awaited(self) -> dict[str, list[str]]:
        """The `premature` devices, plus those marked for passthrough whose IOMMU group is unknown."""
        found = {name: set(addresses) for name, addresses in self.premature.items()}
        for name, devices in self.state.marked.items():
            found.setdefault(name, set()).update(each.address for each in devices if each.iommu_group is None)
        return {name: sorted(addresses) for name, addresses in found.items() if addresses}
