"""Adopt an existing values file: records that give every node the options that it has now."""

import re
from collections.abc import Iterator

from approvals import importing
from platforms.nova_config import helm, options, rules, traps
from platforms.nova_config.chart import Entry, Options, Release
from platforms.nova_config.helm import Values
from platforms.nova_config.models import Deployment
from platforms.nova_config.rollout import has_stable_secret
from platforms.nova_config.specs import DEFAULT_DEPLOYMENT
from platforms.nova_config.values_file import stated
from sync.models import Target

FIELD_FOR = {"openstack": "target", "kubernetes": "kubernetes", "git": "git"}


def read_values(data: bytes, target: Target | None, given: dict[str, str]) -> importing.Imported:
    release = Release(helm.load(data))
    if errors := traps.errors(release, []):
        raise ValueError(
            " ".join(["Fix these first.", *(f"{each.where}: {each.message}" for each in errors[:10])])
        )
    deployment = _deployment(target, given)
    owner = {"deployment": deployment["name"], "replace": True}
    base = release.options(release.default)
    general, scheduling = _base_options(base)
    parts = {f"alias {spec['name']}": spec | owner for spec in _aliases(base)}
    parts |= {place: spec | owner for place, spec in _overrides(release)}
    if scheduling:
        listed = scheduling.get("filter_scheduler", {}).pop("enabled_filters", [None])[-1]
        fields = {"site_filters": listed, "options": options.keyed(scheduling)}
        parts["scheduler"] = {"kind": "nova-scheduler", "name": deployment["name"], **fields}
    if not parts and not general:
        return importing.Imported([])
    deployment["options"] = deployment.get("options", {}) | options.keyed(general)
    if has_stable_secret(release):
        deployment["memcache_key_is_set"] = True
    return importing.Imported([deployment, *parts.values()], ["base", *parts])


def _deployment(target: Target | None, given: dict[str, str]) -> Values:
    """The spec of the target's deployment. A new one gets the site's only cloud and cluster, if any."""
    deployments = Deployment.objects.filter(removed=False)
    using = deployments.filter(uses=target).first() if target else None
    name = given.get("deployment") or (using.name if using else DEFAULT_DEPLOYMENT)
    spec = deployments.filter(name=name).values_list("spec", flat=True).first() or {}
    for type in () if spec else ("openstack", "kubernetes"):
        if len(candidates := Target.objects.filter(type=type, removed=False)) == 1:
            spec[FIELD_FOR[type]] = candidates[0].name
    if target:
        if spec.get("name") and spec.get(FIELD_FOR[target.type], target.name) != target.name:
            raise ValueError(
                f"The deployment {name} has another {target.type} target. Name a new deployment."
            )
        spec[FIELD_FOR[target.type]] = target.name
    if given.get("path"):
        spec["path"] = given["path"]
    return {"kind": "nova-deployment", **spec, "name": name, "adopt": True}


def _base_options(base: Options) -> tuple[Options, Options]:
    """The base options to adopt, as (the deployment's, the scheduler's). The site keeps the rest."""
    ours = [
        each
        for each in options.each(base)
        if options.bears_on_placement(*each[:2]) and each[:2] != ("pci", "alias")
    ]
    return (
        options.gathered(each for each in ours if each[0] not in options.SCHEDULER_SECTIONS),
        options.gathered(each for each in ours if each[0] in options.SCHEDULER_SECTIONS),
    )


def _aliases(base: Options) -> Iterator[Values]:
    for name, lines in rules.aliases(base).items():
        shared = [
            {key: value for key, value in line.items() if key not in ("vendor_id", "product_id")}
            for line in lines
        ]
        devices = [f"{line.get('vendor_id')}:{line.get('product_id')}" for line in lines if line != shared[0]]
        if any(each != shared[0] for each in shared):
            raise ValueError(f"The lines of the alias {name} differ in more than their ids. Make them agree.")
        yield {"kind": "pci-alias", **shared[0], "devices": devices}


def _overrides(release: Release) -> Iterator[tuple[str, Values]]:
    taken: set[str] = set()
    for rank, entry in enumerate(release.labels, 1):
        words = "-".join(re.findall("[a-z0-9]+", "-".join(entry.values).lower()))
        name = (words if words[:1].isalpha() else f"label-{words}")[:25].strip("-")
        while name in taken:
            name = f"{name[:20].strip('-')}-{rank}" if not name.endswith(f"-{rank}") else f"{name}x"
        taken.add(name)
        label = {"key": entry.key, "values": list(entry.values), "rank": rank}
        yield (
            f"profile {name}",
            {"kind": "nova-profile", "name": name, "site_label": label, **_settings(release, entry)},
        )
    for entry in release.hosts:
        yield str(entry), {"kind": "nova-host", "name": entry.values[0], **_settings(release, entry)}


def _settings(release: Release, entry: Entry) -> Values:
    if others := entry.conf.keys() - {"nova"}:
        raise ValueError(f"{entry} overrides conf.{min(others)}, but only conf.nova can be adopted.")
    own = options.gathered(stated(release, entry))
    spec: Values = {"verbatim": True}
    aliases = rules.lines(release.options(release.default), "pci", "alias")
    if aliases and rules.lines(own, "pci", "alias") == aliases:  # so that later aliases reach these nodes too
        spec["repeats_aliases"] = True
        del own["pci"]["alias"]
    spec["unset"] = [f"{section}.{name}" for section, name, lines in options.each(own) if not lines]
    for field, (section, name) in options.FIELDS.items():
        if (lines := rules.lines(own, section, name)) and all(lines):
            spec[field] = lines if field == "device_specs" else lines[-1]
            del own[section][name]
    return spec | {"options": options.keyed(own)}


NOVA_VALUES = importing.Importer(
    "nova-values",
    "Nova's Helm values",
    read_values,
    tuple(FIELD_FOR),
    options={
        "path": "Where the file is in the Git target, if you name one.",
        "deployment": f"The deployment to make or add to. By default, {DEFAULT_DEPLOYMENT}.",
    },
    target_optional=True,
)
