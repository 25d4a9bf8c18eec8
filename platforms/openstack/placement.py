"""Which hosts a server group's servers run on, limited to what the user may see."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from core.bulk import among
from core.models import Record, User
from core.specs import Values
from nodes.models import Claim
from platforms.openstack import affinity
from platforms.openstack.server_groups import ServerGroupSpec, servers_of
from sync.models import Contribution, Resource


def describe(groups: Iterable[Record], user: User) -> dict[int, Values]:
    """By record id: the group's id, its servers, whether its policy holds, and the machines outside it."""
    records = {record.pk: record for record in groups}
    resources: dict[int, dict[str, Resource]] = defaultdict(dict)
    parts = Contribution.objects.filter(resource__type__in=("server-group", "machines"), share__isnull=False)
    for part in among(parts.select_related("resource"), "record", records):
        resources[part.record_id][part.resource.type] = part.resource
    claims = Claim.objects.filter(state__in=Claim.OCCUPYING).values_list(
        "pool__tenant", "node__sightings__target__name", "node__sightings__name"
    )
    tenants = {record.tenant_id for record in records.values()}
    held = None if user.is_approver else set(among(claims, "pool__tenant", tenants))
    return {pk: _described(record, resources[pk], held) for pk, record in records.items()}


def _described(record: Record, resources: dict[str, Resource], held: set[tuple] | None) -> Values:
    spec, group, machines = (
        ServerGroupSpec.of(record),
        resources.get("server-group"),
        resources.get("machines"),
    )
    group_id = group.remote_id if group and group.written is not None else None
    servers = servers_of(group)
    hosts = [server["host"] for server in servers if server["host"]]
    offending = affinity.offending_hosts(spec.policy, spec.max_server_per_host, hosts)
    # Members see a number in place of a host outside their pools: enough to tell which servers share one.
    hidden = [] if held is None else [h for h in hosts if (record.tenant_id, spec.target, h) not in held]
    numbers = {host: f"Shared host {number}" for number, host in enumerate(dict.fromkeys(hidden), 1)}
    members = {server["id"] for server in servers}  # a machine may have joined by the group's name
    older = machines.facts["older"] if machines and machines.facts else None
    return {
        "group_id": group_id,
        "policy_holds": not offending if group_id else None,
        "servers": [
            server
            | {
                "host": numbers.get(server["host"], server["host"]),
                "breaks_policy": server["host"] in offending,
            }
            for server in servers
        ],
        "older_machines": None
        if older is None
        else sorted(name for name in older if older[name] not in members),
    }


def hypervisors(uuids: Collection[str]) -> dict[str, str]:
    """The hosts of those servers that are in a group of ours. A guest's system UUID is its server's id."""
    groups = Resource.objects.filter(type="server-group")
    hosts = {server["id"]: server["host"] for group in groups for server in servers_of(group)}
    return {uuid: host for uuid in uuids if (host := hosts.get(uuid.lower()))}
