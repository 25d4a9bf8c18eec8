"""What a deployment's records come to now, beside what they came to at the last approval."""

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
        # An adopted key that no record sets any more must go, and not return to what it was before us.
        before = (file.before or {}) if file else {}
        adopted = [name for name, old in before.items() if old is not None and not name.startswith(FILTER)]
        return dict.fromkeys(adopted) | scheduler.keys(deployment) | options.base_keys(base)

    def _ordered(self, confs: dict[str, Values]) -> dict[str, Values]:
        """A node that moves has its old label until the new values are deployed, so they keep its entry."""
        in_use = {value for name, value in self.live_labels.items() if name in self.labels}
        ours = (entry for entry in self.state.approved.labels if entry.key == self.blueprint.label_key)
        return in_stable_order(confs, {entry.values[0]: entry.conf for entry in ours if entry.values}, in_use)

    @property
    def needs_deploying(self) -> bool:
        old, new = self.state.deployment.keys, self.keys
        return not all(equivalent(name, old.get(name), new.get(name)) for name in {*old, *new})

    @cached_property
    def overwritten(self) -> list[str]:
        """Keys that the site has set otherwise, and that were not ours."""
        owned = (self.state.file.written or {}) if self.state.file else {}
        theirs = {name: value_at(self.state.outline, name) for name in self.keys if name not in owned}
        return [
            name
            for name, value in theirs.items()
            if value is not None and not equivalent(name, self.keys[name], value)
        ]

    @cached_property
    def new_findings(self) -> list[traps.Finding]:
        """What was wrong before is on the deployment's page, and doesn't hold up other changes."""
        known = set(traps.findings(self.old_release, self.old_hosts))
        return [finding for finding in traps.findings(self.release, self.hosts) if finding not in known]

    @cached_property
    def options(self) -> dict[str, tuple[Options, Options]]:
        """Each compute node's, before and after."""
        old, new = self.old_release, self.release
        pairs = zip(self.old_hosts, self.hosts, strict=True)
        entries = ((was.name, old.entry(was.labels), new.entry(now.labels)) for was, now in pairs)
        return {name: (old.options(was), new.options(now)) for name, was, now in entries if was and now}

    @cached_property
    def offers(self) -> Offers:
        return Offers(self.release, self.hosts)

    @cached_property
    def premature(self) -> dict[str, set[str]]:
        """By node name, devices of unknown IOMMU group that a profile or an exception offers."""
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
        """Those, and the marked devices that the values leave out for the same reason."""
        found = {name: set(addresses) for name, addresses in self.premature.items()}
        for name, devices in self.state.marked.items():
            found.setdefault(name, set()).update(each.address for each in devices if each.iommu_group is None)
        return {name: sorted(addresses) for name, addresses in found.items() if addresses}
