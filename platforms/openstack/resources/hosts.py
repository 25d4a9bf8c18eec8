"""A pool's aggregate, and the hosts that we have disabled."""

from core.specs import Values
from core.wants import Fields
from platforms.openstack import marks
from platforms.openstack.connection import Client
from platforms.openstack.resources import SILENT_CELL, prefixed, with_unlisted
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource
from sync.types import Edit, Observed, ResourceType, Session, Sort

MOST_HOSTS_A_WRITE = 100  # so that a hold or a freeze takes effect soon
REASON = "Kept free of new servers"


def aggregate_fields(aggregate: Values) -> Fields:
    return aggregate["metadata"] | {f"host:{host}": True for host in aggregate["hosts"]}


class Aggregate(ResourceType[Client]):
    name = "aggregate"
    exact = ("host:", marks.TENANT_KEY)

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        nova = session.client.nova
        aggregates = with_unlisted(
            session, nova.aggregates(), resources, lambda r: r.facts and nova.aggregate(r.facts["id"]), "uuid"
        )
        by_id = {aggregate["uuid"]: aggregate for aggregate in aggregates}
        by_name = {aggregate["name"]: aggregate for aggregate in aggregates}
        return {
            resource.key: self._observed(session, resource, aggregate)
            for resource in resources
            if (aggregate := by_id.get(resource.remote_id) or by_name.get(resource.key))
        }

    def _observed(self, session: Session[Client], resource: Resource, aggregate: Values) -> Observed:
        fields = aggregate_fields(aggregate)
        # It takes one call to make an aggregate, and another to mark it.
        half_made = resource.sending and not fields and not resource.abandon
        owner = session.installation if half_made else fields.get(marks.OWNER_KEY)
        return Observed(fields, owner, aggregate["uuid"], facts={"id": aggregate["id"]}, raw=aggregate)

    def write(self, session: Session[Client], edit: Edit) -> Observed | None:
        nova = session.client.nova
        aggregate = edit.seen.raw if edit.seen else nova.create_aggregate(edit.key)
        found = edit.seen.fields if edit.seen else {}
        if edit.action == "delete":
            hosts = dict.fromkeys(prefixed(found, "host:"))
        else:
            hosts = prefixed(edit.changes, "host:")
            metadata = {key: value for key, value in edit.changes.items() if not key.startswith("host:")}
            if metadata or found.get(marks.OWNER_KEY) != edit.mark:
                aggregate = nova.set_metadata(aggregate["id"], metadata | {marks.OWNER_KEY: edit.mark})
        # One by one. Each call sends the scheduler its own view of the whole aggregate, and the last view
        # wins: after parallel calls, other projects' servers land on hosts that the API shows as ours.
        for host in sorted(hosts, key=lambda host: bool(hosts[host]))[:MOST_HOSTS_A_WRITE]:
            aggregate = (nova.add_host if hosts[host] else nova.remove_host)(aggregate["id"], host)
        if edit.action == "delete" and len(hosts) <= MOST_HOSTS_A_WRITE:
            nova.delete_aggregate(aggregate["id"])
            return None
        return self._observed(session, edit.resource, aggregate)


class DisabledHost(ResourceType[Client]):
    """Keeps new servers off a host. One that someone else has disabled stays as they left it."""

    name = "disabled-host"
    sort = Sort.JOINT

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        services = session.client.nova.compute_services()
        found = {}
        for resource in resources:
            service = services.get(resource.key)
            if service and service["status"] == "enabled":
                continue
            if service and service["status"] == "UNKNOWN":
                found[resource.key] = Observed(unreadable=SILENT_CELL.format(resource.key))
                continue
            ours = service and marks.signer(service["disabled_reason"]) == session.installation
            if ours or resource.wanted is not None:
                found[resource.key] = Observed(owner=session.installation)
        return found

    def write_all(self, session: Session[Client], edits: list[Edit]) -> list[Observed | Exception | None]:
        services = session.client.nova.compute_services()
        for edit in edits:
            edit.seen = Observed(raw=services[edit.key]) if edit.key in services else None
        return super().write_all(session, edits)

    def write(self, session: Session[Client], edit: Edit) -> None:
        if edit.seen is None:
            return
        nova, service = session.client.nova, edit.seen.raw
        if service["status"] == "UNKNOWN":
            raise TargetError(Cause.SERVER, SILENT_CELL.format(edit.key))
        if edit.action == "delete":
            nova.enable_service(service["id"])
        else:
            nova.disable_service(service["id"], marks.signed(REASON, edit.mark) if edit.mark else REASON)
