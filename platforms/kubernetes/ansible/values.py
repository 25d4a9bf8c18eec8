"""Read a `k8s_labels` value. Ansible would turn 1.10 into 1.1; we keep what was typed."""

import ast
import re
import warnings
from functools import lru_cache

from platforms.kubernetes.syntax import Malformed, check_node_label

HOST_NAME = re.compile(r"\{\{ *inventory_hostname *\}\}")
EXAMPLE = """On a host's line, write k8s_labels='{"key": "value"}', with both kinds of straight quote."""


def read_labels(value: object, host: str) -> dict[str, str]:
    labels = _literal(value) if isinstance(value, str) else value
    if not isinstance(labels, dict):
        raise Malformed("k8s_labels must map keys to values. For none, write {}.")
    return dict(_label(key, text, host) for key, text in labels.items())


def _label(key: object, text: object, host: str) -> tuple[str, str]:
    if not isinstance(key, str) or not isinstance(text, str):
        raise Malformed(f'The label {str(key)[:80]} needs text as its value. For an empty one, write "".')
    text = HOST_NAME.sub(host, text)
    if "{{" in key + text:
        raise Malformed(
            f"The label {key[:80]} is a template. Only {{{{ inventory_hostname }}}} is filled in."
        )
    check_node_label(key, text)
    return key, text


@lru_cache(maxsize=256)
def _literal(source: str) -> dict[str | None, str | None]:
    source = source.strip()
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of invalid escapes
            tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        tree = None
    if isinstance(tree, ast.Constant) and isinstance(tree.value, str):
        return _literal(tree.value)  # quoted as on a host's line, but in a :vars section
    if not isinstance(tree, ast.Dict) or not all(isinstance(key, ast.Constant) for key in tree.keys):
        raise Malformed(f"k8s_labels reads as {source[:80] or 'nothing'}, which is not a dict. {EXAMPLE}")
    lines = source.encode().splitlines()
    return {
        _typed(key, lines): _typed(value, lines) for key, value in zip(tree.keys, tree.values, strict=True)
    }


def _typed(node: ast.expr | None, lines: list[bytes]) -> str | None:
    match node:
        case ast.Constant(value=str() as text):
            return text
        case ast.Constant(value=int() | float()) | ast.Name(id="true" | "false"):
            return lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode()
    return None
