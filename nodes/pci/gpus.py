"""Reconciles a node's GPU count between its recorded PCI devices and discovery."""

from collections import Counter, defaultdict
from collections.abc import Collection

from core.bulk import among
from core.specs import Values
from nodes.models import Sighting
from nodes.pci import names
from nodes.pci.models import GPU_CLASSES, Device


def recorded(node_ids: Collection[int]) -> dict[int, list[Device]]:
    found = defaultdict(list)
    for device in among(Device.objects.filter(vendor__in=GPU_CLASSES).order_by("address"), "node", node_ids):
        if device.is_gpu:
            found[device.node_id].append(device)
    return found


def discovered(node_ids: Collection[int]) -> Counter[int]:
    counts: Counter[int] = Counter()
    for node_id, hardware in among(Sighting.objects.values_list("node", "hardware"), "node", node_ids):
        counts[node_id] = max(counts[node_id], hardware.get("gpus", 0))
    return counts


def hardware(node_ids: Collection[int]) -> dict[int, Values]:
    """Use the larger of the two counts, since either can miss cards: a listing may be partial, and the GPU
    operator can't see a card that is bound for passthrough.
    """
    gpus = recorded(node_ids)
    seen = discovered(gpus)
    return {
        node_id: {"gpus": len(cards), "gpu_model": _model(cards)}
        for node_id, cards in gpus.items()
        if len(cards) > seen[node_id]
    }


def _model(cards: list[Device]) -> str:
    models = (names.product_name(card.vendor, card.product) or card.title for card in cards)
    return ", ".join(dict.fromkeys(models))[:200]
