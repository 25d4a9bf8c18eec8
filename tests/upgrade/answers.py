"""All that the API says of a site, to compare what two releases say of the same data."""

import re

from approvals.spec_migrations import AlterSpecField, RemoveSpecField, RenameSpecField
from approvals.spec_migrations.missing import spec_migrations

ALL = "?limit=1000&ordering=id"
LATER_OPERATIONS = [operation for one in spec_migrations()[1:] for operation in one.operations]
# Renamed, removed or converted on purpose.
MIGRATED_FIELDS = {
    one.name
    for one in LATER_OPERATIONS
    if isinstance(one, AlterSpecField | RemoveSpecField | RenameSpecField)
}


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
        for name in old.keys() - MIGRATED_FIELDS:
            yield from losses(old[name], new.get(name, "(absent)"), f"{path} {name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, f"{path} {index}")
    elif old != new:
        yield f"{path}: {old!r} became {new!r}"[:2000]


def allow_for_replanning(old, new):
    """A change to specs changes pending plans. Take what follows from that out of the answers."""
    for page in new.values():
        rows = page.get("results", ())
        replanned = [row for row in rows if row.get("action") == "request.replanned"]
        assert LATER_OPERATIONS or not replanned
        for event in replanned:
            rows.remove(event)
            if "count" in page:
                page["count"] -= 1
            request = old[f"requests/{event['request']}/"]
            for part, name in ((request["plan"], "digest"), (request, "approvals"), (request, "awaited")):
                part.pop(name, None)
