"""The settings of a SlurmCluster that profiles hold, each under a dotted path like `pxc.data.storage`."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from difflib import get_close_matches
from ipaddress import IPv4Network
from typing import Any

from platforms.cray.slurm.cron import cron_line

Values = dict[str, Any]

Check = Callable[[Any], object]

UNITS: dict[str, int | Decimal] = {"": 1, "m": Decimal("0.001")}
UNITS |= {unit: 1000**power for power, unit in enumerate("kMGTPE", 1)}
UNITS |= {f"{unit}i": 1024**power for power, unit in enumerate("KMGTPE", 1)}
LONGEST_FILE = 20_000
ACCESS_MODES = ("ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany", "ReadOnlyMany")


def amount(value: object) -> Decimal:
    match = re.fullmatch(rf"(\d{{1,18}}(?:\.\d{{1,9}})?)({'|'.join(UNITS)})", str(value), re.ASCII)
    if not match or not Decimal(match[1]):
        raise ValueError("Give a Kubernetes quantity above zero, such as 500m, 2 or 20Gi.")
    return Decimal(match[1]) * UNITS[match[2]]


def quantity(value: object) -> str:
    amount(value)
    return str(value)


def size(value: object) -> str:
    if amount(value) < UNITS["M"]:  # 512m is half a byte
        raise ValueError("That is less than a megabyte. Give a unit, as in 512Mi or 20Gi.")
    return str(value)


def text(pattern: str, example: str) -> Check:
    def check(value: object) -> str:
        if not isinstance(value, str) or not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f'Give text such as "{example}".')
        return value

    return check


def whole(least: int) -> Check:
    def check(value: Any) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", str(value)) or int(value) < least:
            raise ValueError(f"Give a whole number of {least} or more.")
        return int(value)

    return check


def flag(value: object) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError("Give true or false.")
    return word in ("true", "yes", "on")


def access_modes(value: object) -> list[str]:
    modes = re.findall(r"\w+", str(value))  # a list, or a list that a form turned into text
    if not modes or not set(modes).issubset(ACCESS_MODES):
        raise ValueError(f"Give one or more of {', '.join(ACCESS_MODES)}.")
    return modes


def subnet(value: object) -> str:
    return str(IPv4Network(str(value)))


def config_file(value: object) -> str:
    if not isinstance(value, str) or len(value) > LONGEST_FILE:
        raise ValueError(f"Give the file's text, of at most {LONGEST_FILE:,} characters.")
    if re.search(r"(authtok|password)\s*=", value, re.IGNORECASE):
        raise ValueError("Settings are not secret, so they can't hold a password.")
    return value


def under(prefix: str, checks: Mapping[str, Check]) -> dict[str, Check]:
    return {f"{prefix}.{path}": check for path, check in checks.items()}


IMAGE = text(r"[a-z0-9][\w.:/@-]{0,254}", "cray/cray-slurmctld:1.2.5")
TAGGED = {"repository": IMAGE, "tag": text(r"\w[\w.-]{0,127}", "1.3.0")}
PROBE = {"initialDelaySeconds": whole(0), "periodSeconds": whole(1), "timeoutSeconds": whole(1)}
HOST = text(r"[a-z0-9][a-z0-9.-]{0,252}", "mycluster-slurmctld")
DAEMON = {
    "image": IMAGE,
    "host": HOST,
    "backupHost": HOST,
    **under("livenessProbe", {"enabled": flag, **PROBE}),
}
NAME = text(r"[a-z0-9][a-z0-9.-]{0,252}", "k8s-block-replicated")
VOLUME = {"storageClassName": NAME, "accessModes": access_modes, "storage": size}
AMOUNTS: dict[str, Check] = {"cpu": quantity, "memory": size}
CONTAINER = under("image", TAGGED) | under("resources.requests", AMOUNTS) | under("resources.limits", AMOUNTS)
CHECKS: dict[str, Check] = {
    **under("slurmctld", DAEMON),
    **under("slurmdbd", DAEMON),
    **under("munge", {"image": IMAGE, "uid": whole(0), "gid": whole(0)}),
    **under("sssd", {"image": IMAGE, "sssdConf": config_file}),
    "macvlan.subnet": subnet,
    **under("config", {"image": IMAGE, "vniPartition": text(r"[\w.-]+", "blue"), "vniPartitionCreate": flag}),
    **under("pxc", {"enabled": flag, "configuration": config_file, **CONTAINER}),
    **under("pxc.initImage", TAGGED),
    **under("pxc.data", VOLUME),
    **under("pxc.livenessProbe", PROBE),
    **under("pxc.backup", {"schedule": cron_line, "keep": whole(1), **CONTAINER}),
    **under("pxc.backup.data", VOLUME),
    **under("pxc.haproxy", CONTAINER),
}


def flattened(tree: Mapping[str, object], prefix: str = "") -> Values:
    flat: Values = {}
    for key, value in tree.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def overlaid(base: Values, overrides: Values) -> Values:
    return {path: value for path, value in (base | overrides).items() if value is not None}


def covers(prefixes: list[str], path: str) -> bool:
    return any(f"{path}.".startswith(f"{prefix}.") for prefix in prefixes)


def cleaned(path: str, value: object) -> Any:
    """Convert a value, often text from a form or file, to the operator's type. None omits the setting."""
    if path not in CHECKS:
        hints = [f" Did you mean {near}?" for near in get_close_matches(path, CHECKS, 1)]
        raise ValueError(f"There is no such setting.{''.join(hints)}")
    if isinstance(value, str) and CHECKS[path] is not config_file:
        value = value.strip()
    return None if value in (None, "") else CHECKS[path](value)


def overdrawn(values: Values) -> list[str]:
    """An error for each resource request above its limit, since Kubernetes would refuse the pod."""
    return [
        f"{path}: {value} is more than the limit of {limit}."
        for path, value in values.items()
        if ".requests." in path and value and (limit := values.get(path.replace(".requests.", ".limits.")))
        if amount(value) > amount(limit)
    ]
