"""From profiles, devices and exceptions to the chart's overrides.

The chart gives a node one override and never stacks them. So we stack a node's layers ourselves, and give
each distinct stack one entry, under its own value of one label.
"""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from platforms.nova_config import options, pci_rules, rules
from platforms.nova_config.chart import HOSTNAME, Entry, Options
from platforms.nova_config.helm import Values
from platforms.nova_config.traps import ComputeNode

DEVICE_SPEC = ("pci", "device_spec")
Card = tuple[str, str, str]  # address, vendor, product


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    source: str
    options: Options
    verbatim: bool = False  # imported: it replaces lower layers as the chart would, without stacking
    selector: Entry | None = None  # set if one of the site's own labels selects its nodes


@dataclass
class Blueprint:
    label_key: str
    base: Options
    profiles: list[Layer] = field(default_factory=list)  # in the order of their entries
    members: dict[str, list[Layer]] = field(default_factory=dict)  # profiles, by the nodes that they name
    hosts: dict[str, Layer] = field(default_factory=dict)  # by hostname label
    cards: dict[str, list[Card]] = field(default_factory=dict)  # to pass through, by node name

    def layers(self, node: ComputeNode) -> list[Layer]:
        """The layers that apply to a node. Later ones win."""
        host = self.hosts.get(node.labels.get(HOSTNAME, ""))
        layers = [] if host and host.verbatim else self._profiles(node)
        return self._with_cards([*layers, host] if host else layers, node)

    def stacked(self, layers: Sequence[Layer]) -> Options:
        """Device specs add up, the base's included. Any other option is replaced."""
        stack = options.gathered(setting for layer in layers for setting in options.each(layer.options))
        specs = rules.lines(self.base, *DEVICE_SPEC)
        for layer in layers:
            if (own := layer.options.get("pci", {}).get("device_spec")) is not None:
                specs = own if layer.verbatim or not own else list(dict.fromkeys(specs + own))
                stack["pci"]["device_spec"] = specs
        return stack

    def compose(self, nodes: Sequence[ComputeNode]) -> tuple[dict[str, str], dict[str, Values]]:
        """Our label's value by node name, and the entry's `conf` by value.

        A profile has an entry even with no nodes, and a host exception leaves its node's label in place,
        so that moving a node takes only a new label.
        """
        stacks = {profile.name: [profile] for profile in self.profiles if not profile.selector}
        labels = {}
        for node in nodes:
            layers = self._with_cards(self._profiles(node), node)
            if layers[1:] or (layers and not layers[0].selector):
                labels[node.name] = value = _label_value(layers)
                if value not in stacks:
                    _refuse_disagreement(layers, node)
                    stacks[value] = layers
        return labels, {value: self._conf(layers) for value, layers in stacks.items()}

    def overrides(self, nodes: Sequence[ComputeNode], confs: dict[str, Values]) -> Values:
        """The chart's overrides. `confs` keep their order, after the site's labels so that they win."""
        by_hostname = {node.labels.get(HOSTNAME): node for node in nodes}
        labels = [
            _label_entry(*profile.selector.selector, self._conf([profile]))
            for profile in self.profiles
            if profile.selector
        ]
        labels += [_label_entry(self.label_key, [value], conf) for value, conf in confs.items()]
        hosts = [
            {
                "name": name,
                "conf": self._conf(self.layers(by_hostname[name]) if name in by_hostname else [host]),
            }
            for name, host in self.hosts.items()
        ]
        return {kind: entries for kind, entries in (("labels", labels), ("hosts", hosts)) if entries}

    def _profiles(self, node: ComputeNode) -> list[Layer]:
        matching = [each for each in self.profiles if each.selector and each.selector.matches(node.labels)]
        shadowed = [profile for profile in matching if profile.verbatim][:-1]
        return [profile for profile in matching if profile not in shadowed] + self.members.get(node.name, [])

    def _with_cards(self, layers: list[Layer], node: ComputeNode) -> list[Layer]:
        if node.name not in self.cards:
            return layers
        stack = self.stacked(layers)
        specs = rules.device_specs(stack if "device_spec" in stack.get("pci", ()) else self.base)
        # The ids stop a spec from matching the card's virtual functions, or a later card at its address.
        lines = [
            json.dumps(dict(zip(("address", "vendor_id", "product_id"), card, strict=True)))
            for card in self.cards[node.name]
            if not pci_rules.offers(specs, *card)
        ]
        cards = Layer(f"pci_{_short_hash(lines)}", "its PCI devices", {"pci": {"device_spec": lines}})
        return [*layers, cards] if lines else layers

    def _conf(self, layers: Sequence[Layer]) -> Values:
        return {"nova": options.chart_values(self.stacked(layers))}


def in_stable_order(
    confs: dict[str, Values], earlier: dict[str, Values], kept: Collection[str]
) -> dict[str, Values]:
    """Put new entries first: a DaemonSet is renamed, and so recreated, if the entries after it change."""
    new = {value: confs[value] for value in sorted(confs.keys() - earlier.keys())}
    return new | {
        value: confs.get(value, conf) for value, conf in earlier.items() if value in confs or value in kept
    }


def _label_entry(key: str, values: Sequence[str], conf: Values) -> Values:
    return {"label": {"key": key, "values": list(values)}, "conf": conf}


def _label_value(layers: list[Layer]) -> str:
    value = ".".join(layer.name for layer in layers)
    return value if len(value) <= 63 else f"{value[:54]}_{_short_hash([value])}"


def _short_hash(lines: list[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:8]


def _refuse_disagreement(layers: list[Layer], node: ComputeNode) -> None:
    for one, other in combinations(layers, 2):
        for section, name, lines in options.each(one.options):
            if (section, name) != DEVICE_SPEC and other.options.get(section, {}).get(name, lines) != lines:
                raise ValueError(
                    f"{node.name} has {one.source} and {other.source}, which disagree on {name}."
                )
