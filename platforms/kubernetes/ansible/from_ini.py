"""Ansible's INI format, which configparser can't read: a host's line is split as a shell would split it."""

import io
import re
import shlex

from platforms.kubernetes.ansible.groups import Inventory, InventoryError
from platforms.kubernetes.ansible.values import EXAMPLE
from platforms.kubernetes.syntax import Malformed

MAX_LINE = 65_536
SECTION = re.compile(r"\[([^:\]\s]+)(?::(\w+))?\]\s*(#.*)?")
CHILD = re.compile(r"([^:\]\s]+)\s*(#.*)?")


def read_ini(text: str) -> Inventory:
    inventory = Inventory()
    group, section = "ungrouped", "hosts"
    declared = set(inventory.groups)
    for number, line in enumerate(map(str.strip, io.StringIO(text, newline=None)), start=1):
        if not line or line[0] in "#;":
            continue
        try:
            if len(line) > MAX_LINE:
                raise Malformed(f"The line is longer than {MAX_LINE:,} characters.")
            if header := SECTION.fullmatch(line):
                group, section = header[1], header[2] or "hosts"
                if section not in READERS:
                    raise Malformed(f"A section is [{group}], [{group}:vars] or [{group}:children].")
                inventory.group(group, number)
                if section != "vars":
                    declared.add(group)
            else:
                READERS[section](inventory, group, line, number)
        except Malformed as error:
            raise InventoryError(f"Line {number}: {error}") from None
    for name, holder in inventory.groups.items():
        if name not in declared:
            raise InventoryError(f"Line {holder.line}: the group {name[:80]} has no section that lists it.")
    return inventory


def _host(inventory: Inventory, group: str, line: str, number: int) -> None:
    try:
        pattern, *settings = shlex.split(line, comments=True)
    except ValueError:
        raise Malformed("A quote is never closed.") from None
    hosts = inventory.add_hosts(pattern, group, number)
    variables = dict(_assignment(setting, EXAMPLE) for setting in settings)
    for host in hosts:
        host.update(variables, number)


def _variable(inventory: Inventory, group: str, line: str, number: int) -> None:
    inventory.groups[group].update(dict([_assignment(line)]), number)


def _child(inventory: Inventory, group: str, line: str, number: int) -> None:
    if not (child := CHILD.fullmatch(line)):
        raise Malformed(f"“{line[:80]}” is not a group's name.")
    inventory.group(child[1], number).parents.add(group)


def _assignment(text: str, hint: str = "") -> tuple[str, str]:
    variable, equals, value = text.partition("=")
    if not equals:
        raise Malformed(f"“{text[:80]}” is not of the form name=value. {hint}".strip())
    return variable.strip(), value.strip()


READERS = {"hosts": _host, "vars": _variable, "children": _child}
