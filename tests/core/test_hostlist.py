import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.hostlist import HostlistError, expand, fold, natural_key


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("", ""),
        ("w[1-3],x3000c0s19b[1,3]n0", "w1 w2 w3 x3000c0s19b1n0 x3000c0s19b3n0"),
        ("n[08-10] n[9-10]", "n08 n09 n10 n9"),
        ("r[1-2]u[1, 3 - 4]", "r1u1 r1u3 r1u4 r2u1 r2u3 r2u4"),
        (" b,\r\na.example.org,, b\n", "b a.example.org"),
    ],
)
def test_expand(text, names):
    assert expand(text) == names.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\nn[1-3", r"Line 2: a “\[” has no partner"),
        ("n[3-1]", "backwards"),
        ("n[1:3]", "such as 1-40"),
        ("n[]", "such as 1-40"),
        ("n[1-010]", "padded differently"),
        ("n\0", "invisible"),
        ("n" * 250 + "[1-1000]", "longer than 253"),
        ("[1]" * 1000, "longer than 253"),
        ("n[1-999999999]", "past 250,000"),
        ("n[1-999]m[1-999]o[1-999]", "past 250,000"),
        ("a[1-200000] b[1-200000]", "past 250,000"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(HostlistError, match=message):
        expand(text)


@pytest.mark.parametrize(
    "text", ["login,w[1-40,42]", "n[008-120]", "x[1000-1009]c[0-7]s[0-31]b[0-1]n[0-1]", "r1u[1-2],r2u1"]
)
def test_fold_gives_the_short_form(text):
    assert fold(reversed(expand(text))) == text


@given(st.sets(st.from_regex(r"[ab]?[019]{0,3}(-[012]{1,2})?x?", fullmatch=True).filter(bool), max_size=60))
def test_expand_undoes_fold(names):
    assert sorted(expand(fold(names))) == sorted(names)


@given(st.text("ab[]-,0129 \n", max_size=14))
def test_any_text_is_read_or_refused(text):
    try:
        names = expand(text)
    except HostlistError:
        return
    assert set(expand(fold(names))) == set(names)


def test_natural_order():
    assert sorted(["w10", "w2", "9", "w"], key=natural_key) == ["9", "w", "w2", "w10"]


def test_names_that_differ_only_in_padding_fold_in_one_order():
    """A plan's digest holds such text, and each process orders a set in its own way."""
    names = [f"r{'0' * width}1n{'0' * width}1" for width in range(8)]
    assert fold(names).split(",") == sorted(names)
