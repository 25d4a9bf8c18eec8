"""A deployment's state in the database: its nodes, its records as layers, and the resulting values."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

from core import hostlist
from core.bulk import among
from core.models import Record
from nodes.pci import selection
from nodes.pci.models import Device
from platforms.nova_config import options, pci_rules, rules
from platforms.nova_config.chart import HOSTNAME, Entry, Options, Release
from platforms.nova_config.compose import Blueprint, Layer
from platforms.nova_config.helm import Values
from platforms.nova_config.models import Deployment
from platforms.nova_config.specs import DeploymentSpec, OverrideSpec, ProfileSpec
from platforms.nova_config.traps import ComputeNode
from platforms.nova_config.values_file import FILTER, equivalent, value_at, with_keys

NOVA_TYPES = {"none": "type-PCI", "pf": "type-PF", "vf": "type-VF"}


@dataclass(frozen=True)
class Host(ComputeNode):
    id: int = 0
    node_name: str = ""
    missing: bool = False


class State:
    """`only` limits it to the nodes with these ids."""

    def __init__(self, deployment: Deployment, only: Collection[int] | None = None) -> None:
        self.deployment, self.only = deployment, only
        self.file = deployment.file
        self.outline: Values | None = (self.file.facts or {}).get("outline") if self.file else None

    def release(self, keys: Values) -> Release:
        """The site's file as last read, with `keys` applied. Keys we no longer set get their old values."""
        given_back = (self.file.before or {}) if self.file else {}
        outline = self.outline or {}
        edits = {
            name: value
            for name, value in (given_back | keys).items()
            if name.startswith(FILTER) or not equivalent(name, value, value_at(outline, name))
        }
        return Release(with_keys(outline, edits))

    @cached_property
    def approved(self) -> Release:
        return self.release(self.deployment.keys)

    @cached_property
    def hosts(self) -> list[Host]:
        """Every node of the cluster, without our label."""
        if (source := self.deployment.node_source) is None:
            return []
        rows = source.sightings.order_by("name").values_list(
            "name", "labels", "hardware", "node", "node__name", "node__spec", "missing_since"
        )
        key, value = self.approved.compute_label
        hosts = []
        for name, labels, hardware, node, node_name, node_spec, missing in (
            rows if self.only is None else among(rows, "node", self.only)
        ):
            if source.type != "kubernetes":  # use the spec: Nova counts only CPUs for guests
                labels, hardware = {HOSTNAME: name, key: value}, node_spec or {}
            labels.pop(DeploymentSpec.of(self.deployment).label_key, None)
            hosts.append(Host(name, labels, hardware.get("cpus"), node, node_name, bool(missing)))
        return hosts

    @cached_property
    def computes(self) -> list[Host]:
        key, value = self.approved.compute_label
        return [host for host in self.hosts if host.labels.get(key) == value]

    @cached_property
    def named(self) -> dict[str, Host]:
        """Compute hosts by name on the cluster, or else by hostname label or node name in Tenantry."""
        hosts = self.computes
        by_others = {name: host for host in hosts for name in (host.node_name, host.labels.get(HOSTNAME, ""))}
        return by_others | {host.name: host for host in hosts}

    def labelled(self, labels: Mapping[str, str]) -> list[Host]:
        key = DeploymentSpec.of(self.deployment).label_key
        return [
            replace(host, labels={**host.labels, key: labels[host.name]}) if host.name in labels else host
            for host in self.hosts
            if not host.missing
        ]

    @cached_property
    def marked(self) -> dict[str, list[Device]]:
        """The devices that are marked for passthrough, by node name."""
        names, found = {host.id: host.name for host in self.computes}, defaultdict(list)
        for device in among(Device.objects.filter(passthrough=True).order_by("address"), "node", names):
            found[names[device.node_id]].append(device)
        return found

    def blueprint(self, base: Options) -> Blueprint:
        plan = Blueprint(DeploymentSpec.of(self.deployment).label_key, base)
        profiles = self.deployment.parts("nova-profile")
        for record in sorted(
            profiles, key=lambda record: (ProfileSpec.of(record).site_label.rank, record.name)
        ):
            plan.profiles.append(layer := _layer(record, "profile", base))
            members = (self.named.get(name) for name in hostlist.expand(ProfileSpec.of(record).nodes))
            for name in {host.name for host in members if host}:
                plan.members.setdefault(name, []).append(layer)
        for record in self.deployment.parts("nova-host"):
            host = None if OverrideSpec.of(record).verbatim else self.named.get(record.name)
            hostname = host.labels.get(HOSTNAME, host.name) if host else record.name
            if hostname in plan.hosts:
                raise ValueError(
                    f"{record.name} and {plan.hosts[hostname].name} are one node, with two exceptions."
                )
            plan.hosts[hostname] = _layer(record, "exception", base)
        for name, devices in self.marked.items():
            plan.cards[name] = [card(device) for device in devices if device.iommu_group is not None]
        return plan


class Offers:
    """Which recorded devices a release gives to Nova on each node, and under which aliases."""

    def __init__(self, release: Release, hosts: list[Host]) -> None:
        specs = cache(lambda entry: rules.device_specs(release.options(entry)))
        offers = cache(lambda entry, card: pci_rules.offers(specs(entry), *card))
        self.aliases = rules.aliases(release.options(release.default))  # those that the API knows
        entries = ((host, release.entry(host.labels)) for host in hosts)
        offering = [(host, entry) for host, entry in entries if entry and specs(entry)]
        self.recorded = selection.by_node([host.id for host, _ in offering])
        self.devices = {
            host.name: [device for device in self.recorded[host.id].values() if offers(entry, card(device))]
            for host, entry in offering
        }

    def served(self) -> dict[str, dict[str, int]]:
        """How many devices each alias finds, by node name."""
        counts = {
            name: Counter(alias for device in devices for alias, fits in self.aliases_for(device) if fits)
            for name, devices in self.devices.items()
        }
        return {name: dict(count) for name, count in counts.items() if count}

    def aliases_for(self, device: Device) -> Iterator[tuple[str, bool]]:
        """Each alias that names the device's model, and whether its type lets it match."""
        actual = NOVA_TYPES.get(device.sriov)
        for name, lines in self.aliases.items():
            for line in lines:
                if [line.get(key, "").lower() for key in ("vendor_id", "product_id")] == [
                    device.vendor,
                    device.product,
                ]:
                    # Nova hands out a physical function only to an alias that asks for one.
                    asked = line.get("device_type")
                    yield name, actual in (None, asked) or (asked is None and actual != "type-PF")
                    break


def card(device: Device) -> tuple[str, str, str]:
    return device.address, device.vendor, device.product


def _layer(record: Record, noun: str, base: Options) -> Layer:
    own, label = options.of_spec(record.spec), record.spec.get("site_label")
    if OverrideSpec.of(record).repeats_aliases:
        own.setdefault("pci", {})["alias"] = rules.lines(base, "pci", "alias")
    selector = Entry(label["key"], tuple(label["values"])) if label else None
    return Layer(record.name, f"the {noun} {record.name}", own, OverrideSpec.of(record).verbatim, selector)
