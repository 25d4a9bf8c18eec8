from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from operator import attrgetter

from core import bulk, hostlist
from core.changes import Change, Draft
from core.errors import Invalid
from core.kinds import Kind
from core.specs import Spec, Values
from core.text import brief
from nodes import inventory, node_kind
from nodes.hooks import NodeHooks
from nodes.models import Node, Sighting
from nodes.pci import gpus, iommu
from nodes.pci.listing import full_address
from nodes.pci.models import Device
from nodes.pci.names import device_name
from nodes.pci.selection import Selection
from nodes.pci.specs import DeviceSpec

MOST_DEVICES = 250_000
FACTS = tuple(name for name in DeviceSpec().get_fields() if name not in ("nodes", "address"))
IDS = ("vendor", "product")
BLANK = {name: getattr(Device(), name) for name in FACTS}


class DeviceKind(Kind[list[Node]]):
    """A GPU or other PCI device, at one address on one node or on a range of like nodes."""

    name, plural = "pci-device", "pci-devices"
    spec = DeviceSpec
    order = 17
    key_fields = ("nodes", "address")

    def key(self, given: Values) -> str:
        nodes, address = given.get("nodes") or "", str(given.get("address") or "")
        with suppress(ValueError):  # the spec reports it
            address = full_address(address)
        return f"{','.join(map(str, nodes)) if isinstance(nodes, list) else nodes}/{address}"

    def current(self, keys: Collection[str]) -> dict[str, Values]:
        """For a range of nodes, only the facts that are the same on all its devices."""
        places = _places(keys)
        selection = Selection(name for names, _ in places.values() for name in names)
        specs = {}
        for key, (names, address) in places.items():
            if devices := selection.at(names, address):
                agreed = set.intersection(*(set(_facts(device).items()) for device in devices))
                facts = {name: value for name, value in _facts(devices[0]).items() if (name, value) in agreed}
                specs[key] = {"nodes": hostlist.fold(names), "address": address, **facts}
        return specs

    def export(self) -> Iterator[Values]:
        alike, names = defaultdict(list), _unambiguous_names()
        for device in Device.objects.order_by("node", "address").iterator():
            alike[device.address, tuple(_facts(device).items())].append(names[device.node_id])
        for (address, facts), nodes in alike.items():
            yield {"nodes": hostlist.fold(nodes), "address": address, **dict(facts)}

    def merge(self, spec: Spec, before: Values, given: Values) -> Values:
        """If the ids change, it is a different card, so the old card's other facts are dropped."""
        ids = {name: str(given[name]).lower().removeprefix("0x") for name in IDS if name in given}
        if not ids.items() <= before.items():
            before = {name: before[name] for name in (*self.key_fields, *IDS) if name in before}
        return spec.merged(before, given)

    def put(self, changes: list[Change[list[Node]]], draft: Draft) -> None:
        touched = {}
        for change, device in self._devices(changes):
            after = change.after or {}
            anew = change.replace or any(getattr(device, name) != after[name] for name in IDS)
            # Otherwise set only the given facts, so that the devices in a range keep their differences.
            stated = FACTS if anew else change.given.keys() & FACTS
            vars(device).update({name: after.get(name, BLANK[name]) for name in stated})
            touched[device.node_id, device.address] = device
        bulk.update([device for device in touched.values() if device.pk], FACTS)
        Device.objects.bulk_create(device for device in touched.values() if not device.pk)
        inventory.recompute({node_id for node_id, _ in touched})

    def remove(self, changes: list[Change[list[Node]]], draft: Draft) -> None:
        devices = [device for _, device in self._devices(changes) if device.pk]
        bulk.among(Device.objects.all(), "pk", (device.pk for device in devices)).delete()
        inventory.recompute({device.node_id for device in devices})

    def review(self, changes: list[Change[list[Node]]], draft: Draft) -> None:
        names = {node.pk: node.name for change in changes for node in change.record}
        passed = list(bulk.among(Device.objects.filter(passthrough=True), "node", names))
        for change in (change for change in changes if change.alters("passthrough")):
            facts = change.after or change.before or {}
            verb = "is" if change.after and facts["passthrough"] else "is no longer"
            model = device_name(facts.get("vendor", ""), facts.get("product", ""), facts.get("name", ""))
            draft.say(change, f"{facts['address']}, {model}, {verb} passed through on {facts['nodes']}.")
        for warning in iommu.shared_groups(passed, names):
            draft.warn(changes[0], warning)
        recorded = gpus.recorded(names)
        seen = gpus.discovered(recorded)
        if partial := [names[node_id] for node_id, cards in recorded.items() if len(cards) < seen[node_id]]:
            draft.say(changes[0], f"Discovery reports more GPUs on {brief(partial)}, so its count is used.")

    def _devices(self, changes: list[Change[list[Node]]]) -> Iterator[tuple[Change, Device]]:
        """Each device that a change names, stored or new. `change.record` becomes its nodes."""
        places = _places([change.key for change in changes])
        selection = Selection(name for names, _ in places.values() for name in names)
        for change in changes:
            names, address = places[change.key]
            with change.blamed():
                change.record = selection.nodes(names)
            for node in change.record:
                on_node = selection.devices[node.pk]
                yield change, on_node.setdefault(address, Device(node_id=node.pk, address=address))


def _places(keys: Collection[str]) -> dict[str, tuple[list[str], str]]:
    """The node names and the address in each key that is well formed."""
    places, count = {}, 0
    for key in keys:
        nodes, _, address = key.rpartition("/")
        with suppress(ValueError):
            places[key] = hostlist.expand(nodes), address
            count += len(places[key][0])
        if count > MOST_DEVICES:
            raise Invalid({"changes": [f"One request can describe up to {MOST_DEVICES:,} PCI devices."]})
    return places


def _facts(device: Device) -> Values:
    stored = zip(FACTS, attrgetter(*FACTS)(device), strict=True)
    return {name: value for name, value in stored if value not in (None, "")}


def _unambiguous_names() -> dict[int, str]:
    owners = Device.objects.values("node")
    names = dict(Node.objects.filter(pk__in=owners).values_list("pk", "name"))
    found = node_kind.find(set(names.values()))
    for node_id, name, target in Sighting.objects.filter(node__in=owners).values_list(
        "node", "name", "target__name"
    ):
        if found.get(names[node_id], [])[1:]:
            names[node_id] = f"{name}@{target}"
    return names


class DeviceHooks(NodeHooks):
    def hardware(self, node_ids: Collection[int]) -> dict[int, Values]:
        return gpus.hardware(node_ids)

    def merge(self, twin: Node, node: Node) -> None:
        twin.pci_devices.exclude(address__in=node.pci_devices.values("address")).update(node=node)
