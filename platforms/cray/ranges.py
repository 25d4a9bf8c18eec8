"""Ranges of addresses and of Slingshot VNIs, as admins type them, and the search for what is free."""

import re
from collections.abc import Callable, Iterable, Iterator
from ipaddress import IPv4Address, IPv4Network
from itertools import islice

VNIS = range(1, 65536)
# Addresses in a block are tried one by one, and a whole high-speed network is a /16.
MOST_ADDRESSES = 65536


def parts(text: str) -> list[str]:
    return re.sub(r"\s*[-\N{EN DASH}]\s*", "-", text).replace(",", " ").split()


def span(part: str, number: Callable[[str], int]) -> range:
    first, dash, last = part.partition("-")
    numbers = range(number(first), number(last if dash else first) + 1)
    if not numbers:
        raise ValueError("it ends before it starts")
    return numbers


def address_span(part: str) -> range:
    if "/" in part:
        network = IPv4Network(part)
        return range(int(network[0]), int(network[-1]) + 1)
    return span(part, lambda address: int(IPv4Address(address)))


def parse_addresses(text: str) -> list[range]:
    """Addresses, `first-last` ranges and networks, between commas or spaces."""
    spans = []
    for part in parts(text):
        try:
            spans.append(address_span(part))
        except ValueError as error:
            example = "10.253.124.104-10.253.124.199"
            raise ValueError(f"{part} is not an address or a range such as {example}: {error}.") from error
    if sum(map(len, spans)) > MOST_ADDRESSES:
        raise ValueError(f"Give at most {MOST_ADDRESSES:,} addresses.")
    return spans


def parse_vnis(text: str) -> list[range]:
    try:
        spans = [span(part, int) for part in parts(text)]
    except ValueError as error:
        raise ValueError(f"{text} is not a range of VNIs such as 32768-65535.") from error
    if any(each[0] not in VNIS or each[-1] not in VNIS for each in spans):
        raise ValueError(f"VNIs go from {VNIS[0]} to {VNIS[-1]}.")
    return spans


def format_vnis(vnis: range | None) -> str:
    return f"{vnis[0]}-{vnis[-1]}" if vnis else ""


def gaps(offered: Iterable[range], taken: Iterable[range]) -> Iterator[range]:
    """What is left of `offered`, lowest first."""
    taken = sorted(taken, key=lambda each: each.start)
    start = 0
    for block in sorted(offered, key=lambda each: each.start):
        start = max(start, block.start)
        for obstacle in (*taken, range(block.stop, block.stop)):
            if gap := range(start, min(obstacle.start, block.stop)):
                yield gap
            start = max(start, min(obstacle.stop, block.stop))


def free_addresses(offered: Iterable[range], taken: Iterable[range], count: int) -> list[str]:
    """The lowest `count` free addresses, or as many as there are."""
    free = (number for gap in gaps(offered, taken) for number in gap)
    return [str(IPv4Address(number)) for number in islice(free, count)]


def free_vnis(offered: Iterable[range], taken: Iterable[range], count: int) -> range | None:
    return next((gap[:count] for gap in gaps(offered, taken) if len(gap) >= count), None)
