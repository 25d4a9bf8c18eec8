"""Scheduler filters and isolation, which hold for the whole cloud."""

import re
from collections.abc import Iterator
from dataclasses import asdict

from core.text import brief
from platforms.nova_config import options, rules
from platforms.nova_config.chart import Options
from platforms.nova_config.helm import Values
from platforms.nova_config.models import Deployment
from platforms.nova_config.values_file import FILTER, FILTERS_KEY
from platforms.openstack import marks
from platforms.openstack.nova_config import Scheduler
from platforms.openstack.target import ISOLATION_FILTER, ISOLATION_OPTION
from sync.models import Target

EXTRA_SPECS = "AggregateInstanceExtraSpecsFilter"
# For each filter, the flavor extra specs that make it reject hosts.
FLAVOR_KEYS = {
    EXTRA_SPECS: "aggregate_instance_extra_specs:.*|[^:]*",
    "PciPassthroughFilter": "pci_passthrough:alias",
    "NUMATopologyFilter": "hw:(numa_.*|cpu_policy|mem_page_size)",
}


def keys(deployment: Deployment) -> Values:
    spec: Values = next((record.spec for record in deployment.parts("nova-scheduler")), {})
    stated, added = options.of_spec(spec), list(spec.get("filters", ()))
    if spec.get("isolate_tenants"):
        stated.setdefault("scheduler", {})[ISOLATION_OPTION] = ["true"]
        added.append(ISOLATION_FILTER)
    if listed := spec.get("site_filters"):
        missing = [name for name in dict.fromkeys(added) if name not in re.split(r"[,\s]+", listed)]
        return options.base_keys(stated) | {FILTERS_KEY: ",".join([listed, *missing])}
    return options.base_keys(stated) | {f"{FILTER}{name}": True for name in added}


def of(base: Options) -> Scheduler:
    return Scheduler(rules.enabled_filters(base), rules.is_on(base, "scheduler", ISOLATION_OPTION))


def known(base: Options) -> Values | None:
    """The scheduler's settings, or None if these values list no filters: another file may set them."""
    return asdict(of(base)) if rules.lines(base, "filter_scheduler", "enabled_filters") else None


def consequences(cloud: Target | None, before: Scheduler, after: Scheduler) -> Iterator[str]:
    """Warnings about the flavors and projects affected, based on the cloud's last survey."""
    if cloud is None or cloud.fact("flavors") is None:
        yield "No surveyed cloud is named, so the flavors and projects that this affects are not known."
        return
    switched = set(before.filters) ^ set(after.filters)
    for name in sorted(switched & FLAVOR_KEYS.keys()):
        verb = "starts" if name in after.filters else "stops"
        yield f"{name} {verb} choosing hosts for flavors: {_flavors(cloud, FLAVOR_KEYS[name]) or 'none'}."
    if EXTRA_SPECS in switched.intersection(after.filters) and (bare := _flavors(cloud, "[^:]*")):
        yield f"An extra spec with no namespace must now match an aggregate, or these can't boot: {bare}."

    aggregates = [aggregate for aggregate in cloud.fact("aggregates", []) if marks.projects_of(aggregate)]
    names = {project["id"]: name for name, project in cloud.fact("projects", {}).items()}
    favoured = {project for aggregate in aggregates for project in marks.projects_of(aggregate)}
    projects = brief(names.get(project, project) for project in favoured) or "none yet"
    if FILTER in switched:
        verb = "closes" if FILTER in after.filters else "opens"
        yield f"It {verb} to all others the hosts that are kept for these projects: {projects}."
        servers = cloud.fact("servers", {})
        guests = {
            names.get(project, project)
            for aggregate in aggregates
            for host in aggregate["hosts"]
            for project in servers.get(host, {}).keys() - marks.projects_of(aggregate)
        }
        if guests and FILTER in after.filters:
            yield f"These projects' servers there keep running, but get no more room: {brief(guests)}."
    if before.limits_tenants != after.limits_tenants:
        verb = "can boot only on" if after.limits_tenants else "are no longer kept to"
        yield f"These projects {verb} their aggregates' hosts: {projects}."
        if after.limits_tenants and (lists := [each["name"] for each in aggregates if _has_comma_list(each)]):
            yield f"Placement can't read the list of projects on {brief(lists)}. Give each its own key."


def _flavors(cloud: Target, pattern: str) -> str:
    flavors = cloud.fact("flavors")
    return brief(
        each["name"] for each in flavors if any(re.fullmatch(pattern, key) for key in each["extra_specs"])
    )


def _has_comma_list(aggregate: Values) -> bool:
    return any(
        key.startswith(marks.TENANT_KEY) and "," in value for key, value in aggregate["metadata"].items()
    )
