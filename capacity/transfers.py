"""Builds the requests that move nodes between pools, or change which nodes a pool gets."""

from collections.abc import Collection

from django.db.models import QuerySet

from approvals import actions
from approvals.models import Request
from core import hostlist
from core.errors import Conflict, Invalid
from core.models import Site, User
from core.specs import Values
from core.text import brief
from nodes.models import Pool, Sighting
from nodes.platforms import Members, platform
from nodes.pools import normalised_names
from nodes.specs import PoolSpec
from tenants import access


def pools_for(user: User) -> QuerySet[Pool]:
    return access.visible(user, Pool.objects.filter(removed=False)).order_by("key")


def resized(pool: Pool, gained: Collection[str] = (), lost: Collection[str] = ()) -> Values:
    """The spec under which a pool gains and loses these nodes, and keeps the rest."""
    if "nodes" in pool.spec:
        listed = {*hostlist.expand(PoolSpec.of(pool).nodes), *gained}.difference(lost)
        return pool.identity | {"nodes": hostlist.fold(listed)}
    demands = platform(pool.target.type).demands(pool)
    counts = {field: count for field, count, _ in demands}
    sorts = {
        name: field for field, _, among in demands[::-1] for name in among.values_list("name", flat=True)
    }
    for names, step in ((gained, 1), (lost, -1)):
        for name in names:
            counts[sorts.get(name, demands[0][0])] += step
    changed = {field: counts[field] for field, count, _ in demands if counts[field] != count}
    named = {"include": hostlist.fold(gained), "exclude": hostlist.fold(lost)}
    return pool.identity | changed | {field: text for field, text in named.items() if text}


def move(
    source: Pool,
    destination: Pool,
    nodes: str = "",
    count: int = 0,
    names: str = "",
    reason: str = "",
    *,
    actor: User,
) -> Request:
    """File the request that takes nodes from one pool and gives them to another.

    `names` gives, in order, the new names of the nodes that the destination's target does not know yet.
    """
    if source == destination:
        raise Invalid({"destination": ["Choose another pool."]})
    if nodes and count:
        raise Invalid({"count": ["Give a count or a list of nodes, not both."]})
    own = Members(source).wanted
    taken = _named(source, own, nodes) if nodes else _idlest(source, destination, own, count)
    known = dict(destination.target.sightings.values_list("node", "name"))
    unknown, target = [name for name in taken if own[name] not in known], destination.target.name
    if len(new_names := normalised_names(destination.target.type, "names", names)) != len(unknown):
        text = f"{target} does not know {brief(unknown)} yet. Give the name that each will have there."
        raise Invalid({"names": [text if unknown else f"{target} knows these nodes already."]})
    node_specs = dict(
        source.target.sightings.filter(node__given_names__isnull=False).values_list("name", "node__spec")
    )
    links = [
        {
            "kind": "node",
            "name": f"{name}@{source.target.name}",
            "names": (node_specs.get(name) or {}).get("names", {}) | {target: new_name},
        }
        for name, new_name in zip(unknown, new_names, strict=True)
    ]
    gained = [known[own[name]] for name in taken if own[name] in known] + new_names
    specs = [resized(source, lost=taken), resized(destination, gained=gained), *links]
    return actions.file(specs, reason or f"Move {brief(taken)} to {destination.key}.", actor=actor)


def _named(source: Pool, own: dict[str, int], nodes: str) -> list[str]:
    names = normalised_names(source.target.type, "nodes", nodes)
    if not_in_source := set(names) - own.keys():
        raise Invalid({"nodes": [f"{source.key} does not have {brief(not_in_source)}."]})
    return names


def _idlest(source: Pool, destination: Pool, own: dict[str, int], count: int) -> list[str]:
    """Pick `count` nodes. Prefer those in service and offered on the destination's target, then idle ones."""
    if not 0 < count <= len(own):
        raise Invalid({"count": [f"Name the nodes, or give a count from 1 to {len(own):,}."]})
    usable = Sighting.objects.filter(target=destination.target, offered=True, node__maintenance="")
    known, busy = set(usable.values_list("node", flat=True)), platform(source.target.type).busy(source)
    last_first = sorted(own, key=hostlist.natural_key, reverse=True)
    chosen = sorted(last_first, key=lambda name: (own[name] not in known, name in busy))[:count]
    return sorted(chosen, key=hostlist.natural_key)


def swappable(request: Request) -> dict[str, int]:
    """By pool key, the index in the request of each spec that lets the allocator choose the nodes."""
    changes = enumerate(request.plan["changes"][: len(request.specs)])
    return {
        change["key"]: position
        for position, change in changes
        if change["kind"] == "pool" and "count" in (change["after"] or {})
    }


def swap(request: Request, pool: str, include: str = "", exclude: str = "", *, actor: User) -> None:
    """Choose other nodes for a pending request. Its count and its needs still apply."""
    access.require_approver(actor)
    with Site.lock():
        request.refresh_from_db()
        if (position := swappable(request).get(pool)) is None:
            raise Conflict(f"This request leaves no choice of nodes for a pool {pool}.")
        specs, editors = list(request.specs), request.plan["editors"]
        specs[position] = specs[position] | {"include": include or None, "exclude": exclude or None}
        actions.edit(request, specs, request.reason, actor=actor)
        # A swap keeps what was asked for, so it doesn't count as an edit: the actor may still approve.
        request.plan["editors"] = editors
        request.save(update_fields=["plan"])
