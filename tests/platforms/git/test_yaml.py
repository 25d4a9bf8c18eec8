import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from core.yamlio import YAMLError
from platforms.git.yaml_keys import ABSENT, changed, edit, read

THEIRS = """\
---
# Site values
secret: !vault |
    $ANSIBLE_VAULT;1.1 # not a comment
    6638
conf:
    nova:   # the service
        enabled: True
        filters: >-
            One,
            Two
        pci:
            alias: 'old # text'  # why it is here
            # About the next key
        id: 0302
        nothing:

# Images
images:   {tag: "1e30"}
"""


def test_replacing_a_key_changes_no_other_line_and_keeps_its_comment():
    old = "            alias: 'old # text'  # why it is here\n"
    new = "            # why it is here\n            alias:\n              values:\n              - '1e30'\n"
    assert edit(THEIRS, {("conf", "nova", "pci", "alias"): {"values": ["1e30"]}}) == THEIRS.replace(old, new)


@pytest.mark.parametrize("text", [THEIRS, THEIRS.replace("\n", "\r\n"), "", "# Only a comment\n", "---\n"])
def test_adding_and_removing_a_key_gives_the_same_file(text):
    keys = ("conf", "overrides", "nova_compute")
    added = edit(text, {keys: {"hosts": [{"name": "n1"}]}})
    assert read(added)["conf"]["overrides"] == {"nova_compute": {"hosts": [{"name": "n1"}]}}
    assert "\r" not in text or added.count("\n") == added.count("\r\n")
    assert edit(added, {keys: ABSENT}) == text


def test_an_equal_value_is_not_written_again():
    assert edit(THEIRS, {("conf", "nova", "filters"): "One, Two", ("conf", "no", "such"): ABSENT}) == THEIRS


@pytest.mark.parametrize(
    "text", ["a: {b: 1}", '{"a": {"b": 1}}\n', "a:\n  b: 1\n...\n", "  a:\n    b: |\n      x"]
)
def test_edits_other_layouts(text):
    assert read(edit(text, {("a", "c"): 2}))["a"].keys() == {"b", "c"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: &shared\n  b: 1\nother: *shared\n", "anchor"),
        ("a:\n  b: &shared 1\nother: *shared\n", "anchor"),
        ("a: text\n", "not a mapping"),
        ("- a\n", "not a mapping"),
        ("a: 1\n---\nb: 2\n", "Line 2"),
        ("password: hunter2: x\n", "Line 1"),
    ],
)
def test_refuses_an_edit_that_would_change_other_keys(text, message):
    with pytest.raises(YAMLError, match=message) as raised:
        edit(text, {("a", "b"): 2})
    assert "hunter2" not in str(raised.value)


keys = st.sampled_from("abc")
leaves = (
    st.none()
    | st.integers()
    | st.text(" #:\nxé'", max_size=6)
    | st.lists(st.text("x#", max_size=2), max_size=2)
)
inner = st.dictionaries(keys, leaves | st.dictionaries(keys, leaves))


@given(st.dictionaries(keys, inner), st.tuples(keys, keys), leaves, st.sampled_from([None, False, True]))
def test_any_layout_ends_with_just_the_change(data, path, value, flow):
    text = yaml.dump(data, default_flow_style=flow, width=12, allow_unicode=True)
    assert read(edit(text, {path: value})) == changed(data, path, value)
