"""All that the API says of a site, to compare what two releases say of the same data."""

import re

ALL = "?limit=1000&ordering=id"


def answers(get):
    """By path. `get` takes a path under /api/v1/ and gives the JSON of its answer."""
    routes = [route.removeprefix("/api/v1/") for route in get("schema/?format=json")["paths"]]
    lists = [route for route in routes if re.fullmatch(r"[\w-]+/", route) and f"{route}{{id}}/" in routes]
    found = {}
    for route in lists:
        found[route + ALL] = page = get(route + ALL)
        assert page["next"] is None
        more = [part for part in ("history/", "timeline/") if f"{route}{{id}}/{part}" in routes]
        for row in page["results"] if more else ():
            found |= {(path := f"{route}{row['id']}/{part}"): get(path) for part in ("", *more)}
    for node in found[f"nodes/{ALL}"]["results"]:
        if len(node["names"]) > 1:
            del node["role"]  # release 0.1 gave that of any of its targets, by chance
    return found


def losses(old, new, path=""):
    """Where `new` lacks or contradicts something of `old`. It may have further fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            yield from losses(value, new.get(name, "(absent)"), f"{path} {name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, f"{path} {index}")
    elif old != new:
        yield f"{path}: {old!r} became {new!r}"[:2000]
