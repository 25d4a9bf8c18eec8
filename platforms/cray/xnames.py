"""Cray's location names: x3000c0s19b1n0 is cabinet 3000, chassis 0, slot 19, controller 1, node 0."""

import re

NODE = re.compile(r"x\d{1,4}c[0-7]s\d+b\d+n\d+", re.ASCII)


def normalise(name: str) -> str:
    """Spell an xname as HSM does. TAPMS compares raw strings, so no other spelling may reach it."""
    xname = re.sub(r"(?<=[a-z])0+(?=\d)", "", name.strip().lower())
    if not NODE.fullmatch(xname):
        raise ValueError(f"{name} is not the xname of a node, such as x3000c0s19b1n0.")
    return xname


def cabinet(xname: str) -> str:
    return xname.partition("c")[0]
