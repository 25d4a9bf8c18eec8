"""The server-group kind."""

from collections.abc import Iterator

from rest_framework import serializers

from core.changes import Change, Draft
from core.errors import Invalid
from core.fields import ADVANCED, Choice, Flag, Name, Number, OptionalNumber, Typed
from core.kinds import Owner
from core.models import Record
from core.specs import Spec, Values
from core.text import counted
from core.wants import Want
from nodes.models import Claim, Pool
from platforms.openstack import affinity, machinesets
from platforms.openstack.projects import Project
from platforms.openstack.resources.projects import at_least
from platforms.openstack.target import roles
from sync.models import Resource
from tenants.records import RecordKind, Reference


class GroupId(Typed[str], serializers.UUIDField):
    empty = str


class ServerGroupSpec(Spec):
    tenant = Reference("tenant")
    name = Name(max_length=63)
    target = Reference("target", ["openstack"])
    policy = Choice(
        affinity.POLICIES, default="anti-affinity", help_text="A soft policy gives way when it can't be met."
    )
    size = Number(min_value=1, max_value=10**5, help_text="How many servers it will have.")
    max_server_per_host = OptionalNumber(
        label="Most servers on a host",
        help_text="For anti-affinity. Empty is one.",
        min_value=1,
        max_value=10**5,
        style=ADVANCED,
    )
    machineset = machinesets.MachineSetSpec(
        label="MachineSet",
        style=ADVANCED,
        required=False,
        help_text="Of a running OpenShift cluster, whose new machines join.",
    )
    adopt = Flag(required=False, help_text="Take over a group that exists already.", style=ADVANCED)
    group_id = GroupId(
        required=False, help_text="Which group to adopt, if its name doesn't tell.", style=ADVANCED
    )

    admin_only = {"adopt", "group_id"}

    def validate(self, values: Values) -> Values:
        if "max_server_per_host" in values and values["policy"] != "anti-affinity":
            raise Invalid({"max_server_per_host": ["Only the anti-affinity policy takes this."]})
        if "group_id" in values and not values.get("adopt"):
            raise Invalid({"group_id": ["This goes with adopt."]})
        return super().validate(values)


class ServerGroupKind(RecordKind[Record]):
    """Keeps OpenStack servers, such as OpenShift's workers, on different hosts or on the same one."""

    name, plural = "server-group", "server-groups"
    spec, owner = ServerGroupSpec, Owner.TENANT
    fixed_fields = ("target",)
    listed_fields = ("target", "policy", "size")

    def saved(self, change: Change[Record], draft: Draft) -> None:
        project, group = Project.of(change.record), _resource(change.record)
        is_ours = group is not None and group.written is not None
        for name in ("policy", "max_server_per_host", "group_id"):
            if is_ours and change.alters(name):
                raise Invalid({name: ["Nova can't change a group. Ask for another, and remove this one."]})
        if ServerGroupSpec.of(change.record).adopt and not is_ours:
            _check_adoption(project, change.record.spec)
        project.review(change, draft)
        machinesets.review(change, draft)

    def removing(self, change: Change[Record], draft: Draft) -> None:
        if servers_of(_resource(change.record)):
            draft.warn(change, f"The servers of {change.key} keep running, with no policy from then on.")
        machinesets.review(change, draft)
        Project.of(change.record).review_removal(change, draft)

    def review(self, changes: list[Change[Record]], draft: Draft) -> None:
        for change in changes:
            if change.after and any(map(change.alters, ("size", "policy", "max_server_per_host"))):
                with change.blamed():
                    if shortage := _shortage(Project.of(change.record), ServerGroupSpec.of(change.after)):
                        raise Invalid({"size": [f"{shortage} Ask for more hosts, or for a soft policy."]})

    def render(self, record: Record) -> Iterator[Want]:
        project = Project.of(record)
        yield from project.wants()
        # Nova creates a group in the token's project, so our account needs a role there.
        yield project.roles([f"portal::{roles(project.target)['member']}"])
        yield project.quota(
            {"server_groups": at_least(1), "server_group_members": at_least(ServerGroupSpec.of(record).size)}
        )
        yield (group := _group(record, project))
        yield from machinesets.wants(record, group)


def _resource(record: Record) -> Resource | None:
    return Resource.objects.filter(contributions__record=record, type="server-group").first()


def servers_of(group: Resource | None) -> list[Values]:
    return (group.facts or {}).get("servers", []) if group and group.written is not None else []


def _check_adoption(project: Project, spec: Values) -> None:
    field, value = ("id", spec["group_id"]) if "group_id" in spec else ("name", spec["name"])
    project_id = project.surveyed().get("id")
    found = [
        group
        for group in project.target.fact("server_groups", [])
        if group["project_id"] == project_id and group[field] == value
    ]
    if len(found) != 1:
        amount = counted(len(found), "server group")
        raise Invalid({"group_id": [f"The project {project.name} has {amount} with the {field} {value}."]})
    for name, actual in policy_of(found[0]).items():
        if spec.get(name) != actual:
            raise Invalid({name: [f"The group has {actual or 'none'}, and Nova can't change that."]})


def policy_of(group: Values) -> Values:
    per_host = group["rules"].get("max_server_per_host")
    return {"policy": group["policy"], "max_server_per_host": per_host and int(per_host)}


def _shortage(project: Project, spec: ServerGroupSpec) -> str:
    """Why a group can't be filled on the hosts that its project has, if it can't."""
    claims = Claim.objects.filter(state__in=Claim.WANTED)
    hosts, whose = (
        claims.filter(pool__target=project.target, pool__tenant=project.tenant.pk).count(),
        "its pools",
    )
    if not hosts:
        taken = claims.exclude(pool__tenant=None, pool__target=project.target).values("node")
        shared = project.target.sightings.filter(missing_since=None, healthy=True, facts__private=False)
        hosts, whose = shared.exclude(node__in=taken).count(), "the shared ones"
    needed = affinity.hosts_needed(spec.policy, spec.size, spec.max_server_per_host)
    if needed <= hosts:
        return ""
    return f"The group {spec.name} needs {counted(needed, 'host')}, and the project has {hosts} ({whose})."


def review_fewer_hosts(project: Project, change: Change[Pool], draft: Draft) -> None:
    for group in project.records().filter(kind="server-group", removed=False).order_by("name"):
        if shortage := _shortage(project, ServerGroupSpec.of(group)):
            draft.warn(change, shortage)


def _group(record: Record, project: Project) -> Want:
    spec = ServerGroupSpec.of(record)
    fields = {
        "policy": spec.policy,
        "max_server_per_host": spec.max_server_per_host,
        "id": spec.group_id or None,
    }
    after = [project.want.ref, project.roles(()).ref, project.quota({}).ref]
    key = f"{project.name}/{record.name}"
    return Want(project.target.pk, "server-group", key, fields, after, adopt=spec.adopt)
