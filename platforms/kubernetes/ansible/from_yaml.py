"""Ansible's YAML format: groups that hold `hosts`, `vars` and `children`."""

from collections.abc import Iterator
from typing import NamedTuple

import yaml

from core import yamlio
from platforms.kubernetes.ansible.groups import Holder, Inventory, InventoryError
from platforms.kubernetes.syntax import Malformed


class Entry(NamedTuple):
    """A key and its value, plus the parser's node, for line numbers."""

    name: str
    value: object
    node: yaml.Node
    line: int

    def entries(self) -> Iterator["Entry"]:
        if self.value is None:
            return
        if not isinstance(self.value, dict):
            raise InventoryError(f"Line {self.line}: {self.name[:80]} must hold “name:” entries.")
        nodes = {str(key.value): (node, key.start_mark.line + 1) for key, node in self.node.value}
        for name, value in self.value.items():
            merged = (yaml.MappingNode("", []), self.line)  # for keys merged in by "<<"
            yield Entry(str(name), value, *nodes.get(name, merged))


def read_yaml(text: str) -> Inventory:
    try:
        document = yamlio.load(text, text_scalars=True)
    except yamlio.YAMLError as error:
        raise InventoryError(str(error)) from None
    inventory = Inventory()
    if document is not None:
        root = next(n for n in yaml.compose_all(text, yaml.CSafeLoader) if not n.tag.endswith(":null"))
        for group in Entry("The inventory", document, root, 1).entries():
            _group(inventory, group)
    return inventory


def _group(inventory: Inventory, entry: Entry) -> Holder:
    group = inventory.group(entry.name, entry.line)
    for part in entry.entries():
        line = part.line
        try:
            match part.name:
                case "vars":
                    _variables([group], part)
                case "children":
                    for child in part.entries():
                        _group(inventory, child).parents.add(entry.name)
                case "hosts":
                    for host in part.entries():
                        line = host.line
                        _variables(inventory.add_hosts(host.name, entry.name, line), host)
                case _:
                    raise Malformed(f"A group holds hosts, vars and children, not “{part.name[:80]}”.")
        except Malformed as error:
            raise InventoryError(f"Line {line}: {error}") from None
    return group


def _variables(holders: list[Holder], entry: Entry) -> None:
    for variable in entry.entries():
        for holder in holders:
            holder.update({variable.name: variable.value}, variable.line)
