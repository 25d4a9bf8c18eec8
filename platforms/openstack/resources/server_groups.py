"""A server group. Its key is PROJECT/NAME.

It has nowhere to put our mark, and names aren't unique. It is ours if we stored its id, or if our account
created it while our create call was pending.
"""

from collections import defaultdict

from core.specs import Values
from core.wants import Fields
from platforms.openstack.connection import Client
from platforms.openstack.discovery import HOST
from platforms.openstack.resources import project_id, with_unlisted
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource
from sync.types import Edit, Observed, ResourceType, Session


def _name(resource: Resource) -> str:
    return resource.key.rpartition("/")[2]


class ServerGroup(ResourceType[Client]):
    name = "server-group"
    exact = ("duplicate:",)  # a create that timed out may still succeed after we have retried

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        nova = session.client.nova
        groups = defaultdict(list)
        listed = nova.server_groups()
        for group in with_unlisted(session, listed, resources, lambda r: nova.server_group(r.remote_id)):
            groups[group["project_id"]].append(group)
        found = {
            resource.key: seen
            for resource in resources
            if not resource.abandon
            and (seen := self._find(session, resource, groups[project_id(session, resource)]))
        }
        projects = {seen.raw["project_id"] for seen in found.values() if seen.raw["members"]}
        lists = session.client.parallel.map(lambda project: nova.servers(project_id=project), projects)
        servers = {server["id"]: server for each in lists for server in each}
        for seen in found.values():
            members = [_placed(servers[member]) for member in seen.raw["members"] if member in servers]
            seen.facts = {"servers": sorted(members, key=lambda server: (server["name"], server["id"]))}
        return found

    def _find(self, session: Session[Client], resource: Resource, groups: list[Values]) -> Observed | None:
        account = session.client.nova.token().user_id
        named = [group for group in groups if group["name"] == _name(resource)]
        made = [group for group in named if group["user_id"] == account]
        ours = [g for g in groups if g["id"] == resource.remote_id] or (made if resource.sending else [])
        if chosen := (resource.wanted or {}).get("id"):
            named = [group for group in groups if group["id"] == chosen]
        if not (candidates := ours or named):
            return None
        group = candidates[0]
        fields: Fields = {"id": chosen, "policy": group["policy"]}
        if per_host := group["rules"].get("max_server_per_host"):
            fields["max_server_per_host"] = int(per_host)
        if ours and not resource.adopt:
            fields |= {f"duplicate:{g['id']}": True for g in made if g is not group and not g["members"]}
        return Observed(fields, session.installation if ours else None, group["id"], raw=group)

    def write(self, session: Session[Client], edit: Edit) -> None:
        client, wanted = session.client, edit.wanted
        if edit.seen is None:
            nova = client.nova_in(project_id(session, edit.resource))
            nova.create_server_group(
                _name(edit.resource), wanted["policy"], wanted.get("max_server_per_host")
            )
            return
        if edit.changes.keys() & {"policy", "max_server_per_host"}:
            raise TargetError(Cause.REFUSED, "The group has another policy, and Nova can't change it.")
        for name in edit.seen.fields:
            if name.startswith(self.exact):
                client.nova.delete_server_group(name.partition(":")[2])
        if edit.action == "delete":
            client.nova.delete_server_group(edit.seen.remote_id)


def _placed(server: Values) -> Values:
    return {
        "id": server["id"],
        "name": server["name"],
        "status": server["status"],
        "host": server.get(HOST) or "",
    }
