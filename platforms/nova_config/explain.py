"""`tenantry nova-explain`: what each node gets from Helm values. It needs neither Django nor a database."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import TypeVar

from core import hostlist, yamlio
from platforms.nova_config import helm, traps
from platforms.nova_config.chart import Entry, Release
from platforms.nova_config.rollout import has_stable_secret, rollout
from platforms.nova_config.traps import ComputeNode

Parsed = TypeVar("Parsed")


def main(argv: Sequence[str]) -> int:
    arguments = _parser().parse_args(argv)
    try:
        files = [(name, _read(name, helm.load)) for name in arguments.values]
        earlier = [_read(name, helm.load) for name in arguments.before]
        nodes = _read(arguments.nodes, read_nodes) if arguments.nodes else []
    except ValueError as error:
        print(error, file=sys.stderr)
        return 2
    release = Release(reduce(helm.merge, (values for _, values in files)))
    if arguments.json:
        entries = {node.name: release.entry(node.labels) for node in nodes}
        print(
            json.dumps({name: entry and release.options(entry) for name, entry in entries.items()}, indent=2)
        )
    else:
        _print_options(release, nodes)
    if earlier:
        _print_rollout(Release(reduce(helm.merge, earlier)), release, nodes)
    findings = [*traps.findings(release, nodes), *traps.replaced_lists(files)]
    findings += [traps.Finding("warning", name, "It is empty.") for name, values in files if not values]
    for finding in findings:
        print(finding, file=sys.stderr)
    return int(arguments.strict and any(finding.level == "error" for finding in findings))


def read_nodes(data: bytes) -> list[ComputeNode]:
    """From kubectl's YAML or JSON, or from a plain list of names with labels."""
    nodes = []
    for document in yamlio.load_all(data, text_scalars=True):
        items = document.get("items", [document]) if isinstance(document, dict) else document
        for item in items if isinstance(items, list) else [None]:
            metadata = helm.mapping(item, "metadata") or helm.mapping(item)
            if not isinstance(metadata.get("name"), str) or helm.mapping(item).get("kind", "Node") != "Node":
                raise ValueError("Expected the output of `kubectl get nodes -o yaml`.")
            labels = {key: str(value or "") for key, value in helm.mapping(metadata, "labels").items()}
            cpus = str(helm.mapping(item, "status", "capacity").get("cpu"))
            nodes.append(ComputeNode(metadata["name"], labels, int(cpus) if cpus.isdecimal() else None))
    if not nodes:
        raise ValueError("It lists no nodes.")
    return nodes


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tenantry nova-explain",
        description="Show the Nova options that each node gets from Helm values, and what is wrong.",
    )
    parser.add_argument("values", nargs="+", metavar="VALUES", help="values files, in Helm's order")
    parser.add_argument(
        "--nodes", required=True, help="the output of `kubectl get nodes -o yaml`; - reads standard input"
    )
    parser.add_argument("--json", action="store_true", help="print node -> section -> option -> lines")
    parser.add_argument(
        "--before",
        action="append",
        default=[],
        metavar="VALUES",
        help="the values deployed now, to see which pods restart",
    )
    parser.add_argument("--strict", action="store_true", help="exit with 1 if there is an error")
    return parser


def _read(name: str, parse: Callable[[bytes], Parsed]) -> Parsed:
    try:
        return parse(sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes())
    except OSError as error:
        raise ValueError(f"{name}: {error.strerror}.") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _print_options(release: Release, nodes: list[ComputeNode]) -> None:
    alike: dict[Entry | None, list[str]] = {}
    for node in nodes:
        alike.setdefault(release.entry(node.labels), []).append(node.name)
    for entry, names in alike.items():
        print(f"{hostlist.fold(names)}: {entry or 'no compute pod'}")
        for option in release.explained(entry) if entry else []:
            for line in option.lines:
                print(f"  [{option.section}] {option.name} = {line}  # {option.source}")


def _print_rollout(before: Release, after: Release, nodes: list[ComputeNode]) -> None:
    labels = {node.name: (node.labels, node.labels) for node in nodes}
    change = rollout(before, after, labels, stable_secret=has_stable_secret(after))
    lines = [f"compute pods {effect}: {hostlist.fold(names)}" for effect, names in change.pods.items()]
    if change.control_plane:
        lines.append("the APIs, scheduler and conductor restart")
    for line in lines or ["no pod restarts"]:
        print(f"rollout: {line}", file=sys.stderr)
