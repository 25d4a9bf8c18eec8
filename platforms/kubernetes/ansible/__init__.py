"""Ansible inventories, as a source of Node labels: each host's `k8s_labels`."""

import json
import re
from collections.abc import Mapping

from core import hostlist, yamlio
from platforms.kubernetes.ansible.from_ini import read_ini
from platforms.kubernetes.ansible.from_yaml import read_yaml
from platforms.kubernetes.ansible.groups import VARIABLE, Host, InventoryError
from platforms.kubernetes.syntax import Labels

__all__ = ["Host", "InventoryError", "read", "write_ini", "write_yaml"]

MAX_SIZE = 32 * 2**20
GROUP = "nodes"
FIRST_LINE = re.compile(r"^[ \t]*+([^\s#;].*)", re.MULTILINE)
YAML_START = re.compile(r"---|%YAML|\{|- |[^\s\[=]+ *:(\s|$)")


def read(data: bytes) -> dict[str, Host]:
    """Every host, by the name that its Node would have. An empty or broken file is an InventoryError."""
    if len(data) > MAX_SIZE:
        raise InventoryError(f"The inventory is larger than {MAX_SIZE // 2**20} MiB.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InventoryError(f"Line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    first = FIRST_LINE.search(text)
    hosts = (read_yaml if first and YAML_START.match(first[1]) else read_ini)(text).resolve()
    if not hosts:
        raise InventoryError("The inventory lists no hosts.")
    return hosts


def write_ini(hosts: Mapping[str, Labels]) -> str:
    # Valid labels hold no quote, space or backslash, so this quoting is safe.
    lines = [
        f"{name} {VARIABLE}='{json.dumps(labels)}'" if labels else name
        for name, labels in _ordered(hosts).items()
    ]
    return "\n".join([f"[{GROUP}]", *lines, ""])


def write_yaml(hosts: Mapping[str, Labels]) -> str:
    listed = {name: {VARIABLE: labels} if labels else None for name, labels in _ordered(hosts).items()}
    return yamlio.dump({GROUP: {"hosts": listed}})


def _ordered(hosts: Mapping[str, Labels]) -> dict[str, Labels]:
    return {name: dict(sorted(hosts[name].items())) for name in sorted(hosts, key=hostlist.natural_key)}
