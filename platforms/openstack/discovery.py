"""What a survey learns of a cloud: its hosts, and what plans and adoption need to know."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from core.models import Site
from core.specs import Values
from nodes.platforms import Seen
from platforms.openstack import marks
from platforms.openstack.connection import Client
from platforms.openstack.target import OpenStackSpec
from sync.drivers.errors import TargetError
from sync.models import Target

if TYPE_CHECKING:
    from platforms.openstack.client.keystone import Keystone
    from platforms.openstack.client.nova import Nova

HOST = "OS-EXT-SRV-ATTR:host"
CONTROL_PLANE = ("nova-conductor", "nova-scheduler")


def discover(target: Target, client: Client) -> tuple[list[Seen], Values]:
    nova, keystone = client.nova, client.keystone
    aggregates = nova.aggregates()
    projects = keystone.projects(domain_id=keystone.id_of("domains", OpenStackSpec.of(target).domain))
    facts = {
        "servers": tally(nova.servers()),
        "projects": {p["name"]: {"id": p["id"], "marks": marks.project_tags(p["tags"])} for p in projects},
        "aggregates": _only(aggregates, "name", "hosts", "metadata"),
        "flavors": _only(nova.flavors(), "name", "extra_specs"),
        "server_groups": _only(
            nova.server_groups(), "id", "name", "project_id", "policy", "rules", "members"
        ),
        "accounts": _accounts(target, keystone),
    }
    return _hosts(nova, aggregates, _gpus(target, client)), facts


def surveyed_aggregate(target: Target, name: str) -> Values | None:
    return next((each for each in target.fact("aggregates", []) if each["name"] == name), None)


def tally(servers: Iterable[Values]) -> dict[str, Counter[str]]:
    """Count servers by host and project id."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for server in servers:
        counts[server.get(HOST) or ""][server["tenant_id"]] += 1
    return counts


def _only(objects: list[Values], *keys: str) -> list[Values]:
    return [{key: each[key] for key in keys} for each in objects]


def _accounts(target: Target, keystone: "Keystone") -> list[str] | None:
    collection = "groups" if OpenStackSpec.of(target).groups else "users"
    domain = keystone.id_of("domains", OpenStackSpec.of(target).user_domain)
    try:
        found = keystone.accounts(collection, domain)
    except TargetError:  # a large directory can't be listed; plans then say nothing of missing accounts
        return None
    return sorted(account["name"].casefold() for account in found)


def _gpus(target: Target, client: Client) -> Mapping[str, int]:
    try:
        return client.placement.gpus()
    except TargetError:  # many clouds don't expose Placement
        known = target.sightings.filter(hardware__has_key="gpus")
        return dict(known.values_list("facts__hypervisor", "hardware__gpus"))


def _hosts(nova: "Nova", aggregates: list[Values], gpus: Mapping[str, int]) -> list[Seen]:
    installation = Site.get().installation
    controllers = {service["host"] for service in nova.services() if service["binary"] in CONTROL_PLANE}
    memberships = defaultdict(list)
    for aggregate in aggregates:
        for host in aggregate["hosts"]:
            memberships[host].append(aggregate)
    # One Ironic service stands for many machines, which an aggregate can't tell apart.
    hypervisors = {h["service"]["host"]: h for h in nova.hypervisors() if h["hypervisor_type"] != "ironic"}
    return [
        _host(hypervisor, memberships[name], gpus, name in controllers, installation)
        for name, hypervisor in hypervisors.items()
    ]


def _host(
    hypervisor: Values, aggregates: list[Values], gpus: Mapping[str, int], controls: bool, installation: str
) -> Seen:
    service = hypervisor["service"]
    metadata = {key: value for aggregate in aggregates for key, value in aggregate["metadata"].items()}
    others = [
        aggregate["name"]
        for aggregate in aggregates
        if marks.projects_of(aggregate) and aggregate["metadata"].get(marks.OWNER_KEY) != installation
    ]
    reserved = f"In the aggregate {others[0][:200]}, which is kept for another project." if others else ""
    is_up, is_enabled = hypervisor["state"] == "up", hypervisor["status"] == "enabled"
    labels = {f"aggregate/{aggregate['name']}": "true" for aggregate in aggregates}
    if zone := metadata.get("availability_zone"):
        labels["zone"] = zone
    return Seen(
        service["host"],  # aggregates take this name, and not the hypervisor's
        role="control-plane" if controls else "compute",
        state=("up" if is_enabled else "disabled") if is_up else "down",
        healthy=is_up and (is_enabled or marks.signer(service["disabled_reason"]) == installation),
        reserved="It runs Nova's control plane." if controls else reserved,
        rack=metadata.get("rack", "")[:100],
        cpus=hypervisor["vcpus"],
        cpu_model=(hypervisor["cpu_info"] or {}).get("model") or "",
        memory_gib=round(hypervisor["memory_mb"] / 1024),
        gpus=gpus.get(hypervisor["hypervisor_hostname"], 0),
        labels=labels,
        facts={
            "hypervisor": hypervisor["hypervisor_hostname"],
            "memory_mb": hypervisor["memory_mb"],
            "disk_gb": hypervisor["local_gb"],
            "private": bool(others),
        },
    )
