"""Rejects builds that would break a cloud. Each check raises ValueError with the reason and the fix."""

from platforms.nova_config import rules
from platforms.nova_config.build import Build
from platforms.nova_config.state import NOVA_TYPES

MOST_EXCEPTIONS = 20


def check(build: Build) -> None:
    _ownership(build)
    _selectors(build)
    _findings(build)
    _placement_reporting(build)
    _device_types(build)


def _ownership(build: Build) -> None:
    spec = build.state.deployment.spec
    if build.overwritten and not spec["adopt"]:
        advice = "Adopt it with `tenantry import nova-values`."
        raise ValueError(f"{spec['path']} sets {build.overwritten[0]} already. {advice}")


def _selectors(build: Build) -> None:
    blueprint = build.blueprint
    exceptions = [host for host in blueprint.hosts.values() if not host.verbatim]
    if len(exceptions) > MOST_EXCEPTIONS:
        raise ValueError(f"Over {MOST_EXCEPTIONS} host exceptions make Helm too slow. Use profiles.")
    site_keys = {profile.selector.key for profile in blueprint.profiles if profile.selector}
    if blueprint.label_key in site_keys:
        raise ValueError(f"{blueprint.label_key} is the deployment's label_key. Give it another.")
    if site_keys and (build.labels or exceptions) and "kubernetes" not in build.state.deployment.targets:
        raise ValueError(
            "Some profiles follow your own labels, and a node would lose them to its new override. "
            "Name the deployment's kubernetes target, so that we can see which node has which."
        )


def _findings(build: Build) -> None:
    if errors := [f"{each.where}: {each.message}" for each in build.new_findings if each.level == "error"]:
        raise ValueError(" ".join(errors[:5]))


def _placement_reporting(build: Build) -> None:
    for name, (before, after) in build.options.items():
        if rules.reports_pci(before) and not rules.reports_pci(after):
            raise ValueError(f"Once report_in_placement is on, as on {name}, Nova won't start without it.")


def _device_types(build: Build) -> None:
    for name, devices in build.offers.devices.items():
        for device in devices:
            aliases = dict(build.offers.aliases_for(device))
            if aliases and not any(aliases.values()):
                raise ValueError(
                    f"Nova sees {device.address} on {name} as {NOVA_TYPES[device.sriov]}, so the alias "
                    f"{min(aliases)} would never match it. Change the alias's device_type."
                )
