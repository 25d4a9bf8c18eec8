"""Read uploaded YAML within size limits, and write YAML that all parsers read the same way."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

MAX_SIZE = 64 * 2**20
MAX_VALUES = 4_000_000
MAX_DEPTH = 100
MAX_ALIASED_SIZE = 32 * 2**20
VALUE_SIZE = 16  # added to each value's size, so that huge numbers of empty values are refused too

TAG = "tag:yaml.org,2002:"
# Text to PyYAML, but a number or a boolean to YAML 1.2 readers or to Go's, which Helm and kubectl use.
MISREAD = re.compile(r"[-+]?(0[box][0-9a-f_]+|[0-9_.]+(e[-+]?[0-9_]+)?)|[yn]", re.IGNORECASE)


class YAMLError(ValueError):
    """The data can't be read. The message is for whoever wrote it."""


def load(data: str | bytes, *, text_scalars: bool = False) -> Any:
    """The one document in `data`, or None if it is empty."""
    documents = load_all(data, text_scalars=text_scalars)
    if len(documents) > 1:
        raise YAMLError(f"Expected one YAML document, but found {len(documents)}, separated by “---”.")
    return documents[0] if documents else None


def load_all(data: str | bytes, *, text_scalars: bool = False) -> list[Any]:
    """The documents that are not empty. With `text_scalars`, every scalar but null stays as it was typed."""
    if len(data) > MAX_SIZE:
        raise YAMLError(f"The YAML is larger than {MAX_SIZE // 2**20} MiB.")
    if isinstance(data, str):
        data = data.encode(errors="surrogatepass")
    try:
        _vet(data)
        documents = yaml.load_all(data, _TextLoader if text_scalars else _Loader)
        return [document for document in documents if document is not None]
    except yaml.MarkedYAMLError as error:
        raise _error(error.problem_mark, _explain(error, data)) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise YAMLError(f"Line {line}: {error.reason}. Save the file as UTF-8 text.") from None


def dump(value: object) -> str:
    """Block style, with keys in the order given."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


def _error(mark: Any, problem: str) -> YAMLError:
    return YAMLError(f"Line {mark.line + 1}: {problem}.")


def _explain(error: yaml.MarkedYAMLError, data: bytes) -> str:
    if "\xa0".encode() in data:
        return f"{error.problem}. The text has no-break spaces, which YAML does not count as spaces"
    if "cannot start any token" in str(error.problem):
        return "a character here can't start a value. Indent with spaces, not tabs, and quote @, % and `"
    if error.context and error.context_mark:
        return f"{error.problem} ({error.context} from line {error.context_mark.line + 1})"
    return str(error.problem)


@dataclass(slots=True)
class _Extent:
    """How large and deep a value is once its aliases are written out."""

    size: int = VALUE_SIZE
    depth: int = 0
    anchor: str | None = None
    children: int = 0
    keys: set[str] | None = None  # of a mapping


def _vet(data: bytes) -> None:
    """Walk the parser's events, which needs no recursion and builds nothing, and refuse what is unsafe."""
    parents = [_Extent()]
    anchors: dict[str | None, _Extent] = {}
    aliased = 0
    for count, event in enumerate(yaml.parse(data, yaml.CSafeLoader)):
        if count > MAX_VALUES:
            raise _error(event.start_mark, f"there are more than {MAX_VALUES:,} keys and values")
        if isinstance(event, yaml.ScalarEvent):
            _vet_key(event, parents[-1])
            value = _Extent(VALUE_SIZE + len(event.value), anchor=event.anchor)
        elif isinstance(event, yaml.CollectionStartEvent):
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            value = _Extent(anchor=event.anchor, keys=set() if is_mapping else None)
        elif isinstance(event, yaml.CollectionEndEvent):
            value = parents.pop()
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _error(event.start_mark, f"*{event.anchor} refers to no complete value above it")
            value = anchors[event.anchor]
            aliased += value.size
            if aliased > MAX_ALIASED_SIZE:
                raise _error(event.start_mark, f"aliases repeat more than {MAX_ALIASED_SIZE // 2**20} MiB")
        else:
            continue
        if len(parents) + value.depth > MAX_DEPTH:
            raise _error(event.start_mark, f"values are nested more than {MAX_DEPTH} deep")
        if isinstance(event, yaml.CollectionStartEvent):
            parents.append(value)
            continue
        anchors[value.anchor] = value
        parent = parents[-1]
        parent.children += 1
        parent.size += value.size
        parent.depth = max(parent.depth, value.depth + 1)


def _vet_key(scalar: yaml.ScalarEvent, parent: _Extent) -> None:
    if parent.keys is None or parent.children % 2 or scalar.value == "<<":
        return
    if scalar.value in parent.keys:
        raise _error(scalar.start_mark, f"the key “{scalar.value[:80]}” appears twice")
    parent.keys.add(scalar.value)


class _Loader(yaml.CSafeLoader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, OverflowError):  # from values like month 13
            kind = node.tag.removeprefix(TAG)
            problem = f"“{str(node.value)[:80]}” is not a valid {kind}. If it is text, put it in quotes"
            raise _error(node.start_mark, problem) from None


def _as_typed(loader: _Loader, node: yaml.ScalarNode) -> str:
    return loader.construct_scalar(node)


_Loader.add_constructor(f"{TAG}value", _as_typed)  # a bare "="


class _TextLoader(_Loader):
    pass


for _kind in ("bool", "float", "int", "timestamp"):
    _TextLoader.add_constructor(TAG + _kind, _as_typed)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "|" if "\n" in text else "'" if MISREAD.fullmatch(text) else None
        return self.represent_scalar(f"{TAG}str", str.__str__(text), style)  # the C emitter takes no subclass


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(dict, _Dumper.represent_dict)
_Dumper.add_multi_representer(list, _Dumper.represent_list)
