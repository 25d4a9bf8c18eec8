"""What runs on a cluster: namespaces, pods and DaemonSets, as the last survey saw them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from core.models import Site
from core.specs import Values, as_json
from platforms.kubernetes import policy, stakater
from platforms.kubernetes.client import Client
from platforms.kubernetes.client.terms import Object, api_path
from platforms.kubernetes.objects import key_of
from platforms.kubernetes.syntax import Labels, Taint, matches
from sync.models import Fact, Target

FEW_NODES = 10  # up to this many, listing pods per node is cheaper than listing them all
UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


class Pod(NamedTuple):
    namespace: str
    name: str
    node: str
    uid: str = ""
    leaving: bool = False

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def pods(client: Client, *, namespace: str = "", nodes: Collection[str] | None = None) -> Iterator[Pod]:
    """The pods that a drain would move: not a DaemonSet's, nor static ones."""
    few = nodes is not None and len(nodes) <= FEW_NODES
    for where in [f",spec.nodeName={node}" for node in nodes or ()] if few else [""]:
        for pod in client.each(api_path("v1", "pods", namespace), fields=UNFINISHED + where):
            metadata, node = pod["metadata"], pod["spec"].get("nodeName", "")
            fixed = any(
                owner["kind"] in ("DaemonSet", "Node") for owner in metadata.get("ownerReferences", ())
            )
            if not fixed and (nodes is None or node in nodes):
                leaving = "deletionTimestamp" in metadata
                yield Pod(metadata["namespace"], metadata["name"], node, metadata["uid"], leaving)


def namespaces(client: Client, installation: str) -> dict[str, Values]:
    listed = client.each(api_path("v1", "namespaces"), metadata_only=True)
    return {key_of(namespace): _namespace(namespace["metadata"], installation) for namespace in listed}


def _namespace(metadata: Object, installation: str) -> Values:
    labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    known = {
        "tenant_id": labels.get(policy.GUARDED) == installation and labels.get(policy.TENANT_ID),
        "selector": annotations.get(policy.STOCK_SELECTOR) or annotations.get(policy.OPENSHIFT_SELECTOR),
        "stakater": labels.get(stakater.TENANT_LABEL),
    }
    return {name: value for name, value in known.items() if value}


def survey(target: Target, client: Client) -> None:
    """Save the facts directly: they change constantly, and returning them would trigger renders."""
    by_node = defaultdict(list)
    for pod in pods(client):
        by_node[pod.node].append(str(pod))
    agents = {
        key_of(agent): {
            name: agent["spec"]["template"]["spec"].get(name) for name in ("nodeSelector", "tolerations")
        }
        for agent in client.each(api_path("apps/v1", "daemonsets"))
    }
    facts = {"namespaces": namespaces(client, Site.get().installation), "pods": by_node, "daemonsets": agents}
    for name, value in as_json(facts).items():
        if target.fact(name) != value:
            Fact.objects.update_or_create(target=target, name=name, defaults={"value": value})


class Workloads:
    def __init__(self, target: Target) -> None:
        self.target = target

    @cached_property
    def namespaces(self) -> dict[str, Values]:
        return self.target.fact("namespaces", {})

    @cached_property
    def _pods(self) -> dict[str, list[str]]:
        return self.target.fact("pods", {})

    def pods_on(self, nodes: Iterable[str]) -> list[Pod]:
        keys = ((key.partition("/"), node) for node in nodes for key in self._pods.get(node, ()))
        return [Pod(namespace, name, node) for (namespace, _, name), node in keys]

    def kept_off(self, taints: Collection[Taint], nodes: Collection[Labels]) -> list[str]:
        """The DaemonSets that select some of these nodes, and that one of the taints would keep off them."""
        barring = [taint for taint in taints if taint.effect != "PreferNoSchedule"]
        return sorted(
            name
            for name, agent in self.target.fact("daemonsets", {}).items()
            if not all(any(map(taint.tolerated_by, agent["tolerations"] or ())) for taint in barring)
            and any(matches(agent["nodeSelector"] or {}, labels) for labels in nodes)
        )


def listed(names: Iterable[object], most: int = 20) -> str:
    texts = sorted(map(str, names))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if texts[most:] else "")
