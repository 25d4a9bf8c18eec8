import pytest
from hypothesis import given
from hypothesis import strategies as st

from platforms.cray.ranges import free_addresses, free_vnis, gaps, parse_addresses, parse_vnis

spans = st.lists(
    st.builds(lambda start, size: range(start, start + size), st.integers(0, 40), st.integers(1, 9))
)


@given(spans, spans)
def test_gaps_are_what_is_offered_and_not_taken(offered, taken):
    left = [number for gap in gaps(offered, taken) for number in gap]
    assert left == sorted(set().union(*offered) - set().union(*taken))


@pytest.mark.parametrize(
    "text",
    ["10.0.0.4-10.0.0.7", " 10.0.0.4 \N{EN DASH} 10.0.0.7\n", "10.0.0.4/30", "10.0.0.7, 10.0.0.4-10.0.0.6"],
)
def test_ways_to_type_a_range(text):
    assert free_addresses(parse_addresses(text), parse_addresses("10.0.0.5"), 9) == [
        "10.0.0.4",
        "10.0.0.6",
        "10.0.0.7",
    ]


@pytest.mark.parametrize(
    "text", ["10.0.0.9-10.0.0.1", "10.0.0.1-9", "10.0.0.1-", "10.0.0.256", "::1", "0.0.0.0/0"]
)
def test_bad_address_ranges(text):
    with pytest.raises(ValueError, match=r"range|at most"):
        parse_addresses(text)


@pytest.mark.parametrize("text", ["0-10", "5-70000", "9-1", "many"])
def test_bad_vni_ranges(text):
    with pytest.raises(ValueError, match="VNIs"):
        parse_vnis(text)


def test_a_block_of_vnis_takes_the_first_gap_that_fits():
    offered, taken = parse_vnis("1000-1999"), parse_vnis("1050-1099")
    assert free_vnis(offered, taken, 100) == range(1100, 1200)
    assert free_vnis(offered, taken, 901) is None
