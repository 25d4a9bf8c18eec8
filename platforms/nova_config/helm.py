"""Values files as Helm reads, merges and prints them, which is not quite as PyYAML would."""

import re
from decimal import Decimal
from functools import reduce
from typing import Any

import yaml

from core import yamlio

Values = dict[str, Any]

TRUE = "y|Y|yes|Yes|YES|on|On|ON|true|True|TRUE"
FALSE = "n|N|no|No|NO|off|Off|OFF|false|False|FALSE"
INTEGER = re.compile(r"[-+]?0([xX][0-9a-fA-F]{1,15}|[bB][01]{1,63}|[oO]?[0-7]{1,21})")
FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")


def load(data: str | bytes) -> Values:
    """Helm merges the documents of a file as it does several files."""
    if not all(isinstance(document, dict) for document in yamlio.load_all(data, text_scalars=True)):
        raise yamlio.YAMLError(
            "This is not a Helm values file: it should be a mapping, with a key such as conf."
        )
    return reduce(merge, filter(None, yaml.load_all(data, _Loader)), {})


def merge(base: Values, override: Values) -> Values:
    """Mappings are merged. Anything else replaces what was there, lists and null included."""
    merged = dict(base)
    for key, value in override.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if nested else value
    return merged


def mapping(values: object, *keys: str) -> Values:
    """The mapping under these keys, or an empty one."""
    for key in keys:
        values = values.get(key) if isinstance(values, dict) else None
    return values if isinstance(values, dict) else {}


def printed(value: object) -> str:
    """As a Go template prints it. To Helm every number is a float."""
    match value:
        case None:
            return "<no value>"
        case bool():
            return str(value).lower()
        case int() | float():
            number = Decimal(repr(float(value))).normalize()
            if -4 <= number.adjusted() < 6:
                return f"{number:f}"
            return f"{number.scaleb(-number.adjusted()):f}e{number.adjusted():+03}"
        case list():
            return f"[{' '.join(map(printed, value))}]"
        case dict():
            return f"map[{' '.join(f'{key}:{printed(value[key])}' for key in sorted(value))}]"
    return str(value)


class _Loader(yaml.CSafeLoader):
    def construct_text(self, node: yaml.ScalarNode) -> object:
        text = str(node.value)
        if node.style:  # quoted, or a block
            return text
        if re.fullmatch(f"{TRUE}|{FALSE}", text):
            return text in TRUE.split("|")
        digits = text if text.startswith("_") else text.replace("_", "")
        if INTEGER.fullmatch(digits):
            return float(int(digits, 8 if digits.lstrip("+-").isdigit() else 0))
        return float(digits) if FLOAT.fullmatch(digits) and len(digits) < 200 else text

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        return {printed(key): value for key, value in super().construct_mapping(node, deep).items()}


for _kind in ("str", "bool", "int", "float", "timestamp", "value"):
    _Loader.add_constructor(yamlio.TAG + _kind, _Loader.construct_text)
