from enum import StrEnum

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from core.yamlio import YAMLError, dump, load, load_all

REPEATS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
DEEP_ALIASES = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(encoding):
    assert load("---\r\nname: é\r\nop: =\r\n---\r\n".encode(encoding)) == {"name": "é", "op": "="}


def test_merged_keys_may_be_overridden():
    assert load("a: &a {x: 1, y: 1}\nb: {<<: *a, x: 2}")["b"] == {"x": 2, "y": 1}


def test_text_scalars_stay_as_typed():
    text = "[0302, 1.10, no, 2027-01-01, null]\n---\n{0x10: 1_0}"
    assert load_all(text, text_scalars=True) == [["0302", "1.10", "no", "2027-01-01", None], {"0x10": "1_0"}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a: a\nb: {a: 1}\na: 2", "Line 3: the key “a” appears twice"),
        ("a:\n\tb: 1", "Line 2: .*not tabs"),
        ("a: [1\nb: 2", "Line 2: .*from line 1"),
        ("a: 1\nb: 2027-13-01", "Line 2: “2027-13-01” is not a valid timestamp"),
        ("a: !!python/name:os.getcwd", "Line 1: could not determine a constructor"),
        ("a: &a [*a]", "no complete value"),
        ("a: 1\nb: é ".encode("cp1252"), "Line 2: .*UTF-8"),
        ("a: 1\n---\nb: 1", "found 2"),
        pytest.param("[" * 101 + "]" * 101, "nested more than 100", id="deep"),
        pytest.param(DEEP_ALIASES, "nested more than 100", id="deep aliases"),
        pytest.param(REPEATS, "aliases repeat more than", id="repeats"),
    ],
)
def test_refusals_name_the_cause(data, message):
    with pytest.raises(YAMLError, match=message):
        load(data)


@pytest.mark.parametrize("text", ["1e30", "0892", "0302", "0o17", "1_000", "y", "no", "1.5"])
def test_text_that_others_would_misread_is_quoted(text):
    assert dump({"id": text}) == f"id: '{text}'\n"


def test_dump_keeps_order_and_writes_no_aliases():
    shared = [StrEnum("Colour", "blue").blue]
    assert dump({"b": shared, "a": shared, "c": "x\ny\n"}) == "b:\n- blue\na:\n- blue\nc: |\n  x\n  y\n"


TEXT = st.text("0189.e+-_xoyn: #'\n\té")


@given(st.recursive(TEXT | st.integers() | st.none(), lambda v: st.lists(v) | st.dictionaries(TEXT, v)))
def test_both_versions_of_yaml_read_a_dump_back(value):
    assert load(dump([value])) == YAML(typ="safe", pure=True).load(dump([value])) == [value]
