"""A pool's hardware requirements, and hardware descriptions for display."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from core.fields import OptionalNumber, Text
from core.specs import Spec
from core.text import counted


def _words(label: str, help_text: str) -> Text:
    return Text(label=label, help_text=help_text, max_length=100, required=False, allow_blank=True)


class NeedsSpec(Spec):
    gpus = OptionalNumber(label="GPUs", help_text="At least this many.")
    gpu_model = _words("GPU model", "Words of its name, such as H100.")
    memory_gib = OptionalNumber(label="Memory (GiB)", help_text="At least this much.")
    cpus = OptionalNumber(label="CPUs", help_text="At least this many.")
    cpu_model = _words("CPU model", "Words of its name, such as EPYC.")
    rack = _words("Rack", "Only nodes in this one.")


class Hardware(Protocol):
    """A `Node`, or the allocator's `Candidate`."""

    @property
    def cpus(self) -> int: ...
    @property
    def memory_gib(self) -> int: ...
    @property
    def gpus(self) -> int: ...
    @property
    def gpu_model(self) -> str: ...


class Condition(NamedTuple):
    text: str  # shown after "nodes", as in "nodes with H100 GPUs"
    holds: Callable[[Any], bool]


def conditions(needs: NeedsSpec) -> Iterator[Condition]:
    if gpu := needs.gpu_model:
        yield Condition(f"with {gpu} GPUs", lambda node: _model_matches(gpu, node.gpu_model))
    if gpus := needs.gpus:
        yield Condition(f"with at least {counted(gpus, 'GPU')}", lambda node: node.gpus >= gpus)
    if memory := needs.memory_gib:
        yield Condition(f"with at least {memory:,} GiB", lambda node: node.memory_gib >= memory)
    if cpu := needs.cpu_model:
        yield Condition(f"with {cpu} CPUs", lambda node: _model_matches(cpu, node.cpu_model))
    if cpus := needs.cpus:
        yield Condition(f"with at least {counted(cpus, 'CPU')}", lambda node: node.cpus >= cpus)
    if rack := needs.rack:
        yield Condition(f"in rack {rack}", lambda node: node.rack.lower() == rack.lower())


@lru_cache(maxsize=1024)
def _model_matches(words: str, model: str) -> bool:
    """Match whole words, so that A10 does not match A100."""
    wanted, found = (set(re.findall(r"[^\W_]+", text.lower())) for text in (words, model))
    return bool(wanted) and wanted <= found


def hardware(node: Hardware) -> str:
    gpus = f"{node.gpus} × {node.gpu_model or 'GPU'}"  # noqa: RUF001
    parts = (
        (node.cpus, counted(node.cpus, "CPU")),
        (node.memory_gib, f"{node.memory_gib:,} GiB"),
        (node.gpus, gpus),
    )
    return ", ".join(text for known, text in parts if known) or "hardware not known"
