"""/groups and /partitions, which differ in little but their words."""

import re
from collections.abc import Iterable

from sandbox.hsm.server import BASE, DELETED, Call, route
from sandbox.hsm.state import Group, Json, Problem, normalised, type_of

EITHER = "/(group|partition)s"
NAME_KEY = {"group": "label", "partition": "name"}
COLUMN_WIDTH = 255
MOST_ROWS = 21_845  # of one INSERT of members, within PostgreSQL's limit on parameters


def table(call: Call, kind: str) -> dict[str, Group]:
    return call.state.groups if kind == "group" else call.state.partitions


def found(call: Call, kind: str, name: str, detail: str = "") -> Group:
    if group := table(call, kind).get(name.lower()):
        return group
    raise Problem(404, detail or f"No such {kind}: {name}")


def word(kind: str, text: str) -> str:
    if not re.fullmatch(r"[a-z0-9_.:-]+", text.lower()):
        raise Problem(400, f"couldn't validate {kind}: group or partition field has invalid characters")
    return text.lower()


def check_width(method: str, *texts: str) -> None:
    if any(len(text) > COLUMN_WIDTH for text in texts):
        raise Problem(500, f"operation '{method}' failed during store.")


def check_joining(call: Call, kind: str, group: Group, xnames: Iterable[str]) -> None:
    if any(xname not in call.state.components for xname in xnames):
        raise Problem(400, "linked component does not exist")
    rivals = (other for other in table(call, kind).values() if other.exclusive == group.exclusive)
    if group.exclusive and any(not other.members.isdisjoint(xnames) for other in rivals):
        where = "exclusive group" if kind == "group" else kind
        raise Problem(409, f"operation would conflict with an existing member in another {where}.")


def shown(kind: str, group: Group) -> Json:
    optional: Json = {"description": group.description, "tags": group.tags}
    always: Json = {NAME_KEY[kind]: group.name, "members": {"ids": list(group.members)}}
    if kind == "group":
        optional["exclusiveGroup"] = group.exclusive
        always["description"] = group.description
    return {key: value for key, value in optional.items() if value} | always


@route("GET", EITHER)
def list_groups(call: Call, kind: str) -> list[Json]:
    names, tags = ({value.lower() for value in call.query.get(key, ())} for key in (kind, "tag"))
    return [
        shown(kind, group)
        for group in table(call, kind).values()
        if (not names or group.name in names) and (not tags or tags.intersection(group.tags))
    ]


@route("POST", EITHER, 201)
def create_group(call: Call, kind: str) -> list[Json]:
    name = word(kind, call.body.get(NAME_KEY[kind], ""))
    if kind == "partition" and not re.fullmatch(r"p\d+(\.\d+)?", name):
        raise Problem(400, "couldn't validate partition: Bad partition name. Must be p# or p#.#")
    exclusive = call.body.get("exclusiveGroup", "") if kind == "group" else "partitions"
    tags = [word(kind, tag) for tag in call.body.get("tags") or ()]
    xnames = [normalised(xname) for xname in (call.body.get("members") or {}).get("ids") or ()]
    if not all(map(type_of, xnames)):
        raise Problem(400, f"couldn't validate {kind}: got HMSTypeInvalid instead of valid type")
    group = Group(
        name, call.body.get("description", ""), exclusive and word(kind, exclusive), tags, set(xnames)
    )
    check_width("POST", name, group.description, exclusive, *tags)
    if len(xnames) > MOST_ROWS:
        raise Problem(500, "operation 'POST' failed during store.")
    if name in table(call, kind) or len(xnames) != len(group.members):
        clash = f"an existing {kind} that has the same {NAME_KEY[kind]} or duplicate ids found in request"
        raise Problem(409, f"operation would conflict with {clash}.")
    check_joining(call, kind, group, xnames)
    table(call, kind)[name] = group
    return [{"URI": f"{BASE}/{kind}s/{name}"}]


@route("GET", f"{EITHER}/(?:(?<=groups/)labels|(?<=partitions/)names)")
def list_names(call: Call, kind: str) -> list[str]:
    return list(table(call, kind))


@route("GET", f"{EITHER}/*")
def get_group(call: Call, kind: str, name: str) -> Json:
    return shown(kind, found(call, kind, name))


@route("PATCH", f"{EITHER}/*", 204)
def patch_group(call: Call, kind: str, name: str) -> None:
    if call.body.keys().isdisjoint(("description", "tags")):
        raise Problem(400, "Request must have at least one patch field.")
    group = found(call, kind, name, f"no such {kind}.")
    description = call.body.get("description", group.description)
    tags = [word(kind, tag) for tag in call.body.get("tags", group.tags)]
    check_width("PATCH", description, *tags)
    group.description, group.tags = description, tags


@route("DELETE", f"{EITHER}/*")
def delete_group(call: Call, kind: str, name: str) -> Json:
    del table(call, kind)[found(call, kind, name, f"no such {kind}.").name]
    return DELETED


@route("GET", f"{EITHER}/*/members")
def list_members(call: Call, kind: str, name: str) -> Json:
    return {"ids": list(found(call, kind, name).members)}


@route("POST", f"{EITHER}/*/members", 201)
def add_member(call: Call, kind: str, name: str) -> list[Json]:
    xname = normalised(call.body.get("id", ""))
    if not type_of(xname):
        raise Problem(400, "invalid xname ID")
    group = found(call, kind, name)
    if xname in group.members:
        raise Problem(409, f"operation would conflict with an existing member in the same {kind}.")
    check_joining(call, kind, group, [xname])
    group.members.add(xname)
    return [{"URI": f"{BASE}/{kind}s/{group.name}/members/{xname}"}]


@route("DELETE", f"{EITHER}/*/members/*")
def remove_member(call: Call, kind: str, name: str, xname: str) -> Json:
    group = found(call, kind, name)
    if normalised(xname) not in group.members:
        raise Problem(404, f"{kind} has no such member.")
    group.members.remove(normalised(xname))
    return DELETED
