"""Reads a spec from a submitted form, and labels a spec's values for display."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from django.http import QueryDict
from rest_framework import serializers

from core.controls import label_of
from core.specs import Values
from core.templatetags.ui import exactly, words


def typed_values(post: QueryDict, root: str) -> Values:
    """The inputs under `root` as a tree, in which numbered inputs are lists."""

    def gather(inputs: Values) -> Any:
        if "" in inputs:
            return inputs[""]
        branches: dict[str, Values] = {}
        for path, value in inputs.items():
            head, _, rest = path.partition(".")
            branches.setdefault(head, {})[rest] = value
        tree = {head: gather(branch) for head, branch in branches.items()}
        return list(tree.values()) if tree and all(map(str.isdecimal, tree)) else tree

    inputs = {
        name: value for name, value in post.items() if name.startswith(f"{root}.") and name.count(".") < 10
    }
    values = gather(inputs).get(root)
    return values if isinstance(values, dict) else {}


def labelled(spec: Any, values: Mapping[str, Any], without: Iterable[str] = ()) -> Values:
    """A spec's non-empty values, keyed by their fields' labels."""
    found = {}
    for name, value in values.items():
        field = spec.fields.get(name)
        if isinstance(field, serializers.Serializer) and value:
            value = labelled(field, value)
        elif isinstance(field, serializers.DateTimeField) and value:
            value = exactly(datetime.fromisoformat(value))
        if value not in (None, "", [], {}) and name not in without:
            found[label_of(field) if field else words(name)] = value
    return found
