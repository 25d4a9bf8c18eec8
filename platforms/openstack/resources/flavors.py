"""A pool's private flavors. Fields are vcpus, ram, disk, "spec:KEY", and the project that may use it."""

from core.specs import Values
from platforms.openstack import marks
from platforms.openstack.connection import Client
from platforms.openstack.resources import prefixed, with_unlisted
from sync.models import Resource
from sync.types import Edit, Observed, ResourceType, Session

SIZE = ("vcpus", "ram", "disk")
DESCRIPTION = "Fits the hosts of a pool"


def _observed(flavor: Values, projects: list[str]) -> Observed:
    fields = {name: flavor[name] for name in SIZE} | {"project": ",".join(projects)}
    fields |= {f"spec:{key}": value for key, value in flavor["extra_specs"].items()}
    return Observed(fields, marks.signer(flavor["description"]), flavor["id"], raw=projects)


class Flavor(ResourceType[Client]):
    name = "flavor"

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        nova, names = session.client.nova, {resource.key for resource in resources}

        def observe(flavor: Values) -> tuple[str, Observed]:
            projects = ["all"] if flavor["os-flavor-access:is_public"] else nova.flavor_projects(flavor["id"])
            return flavor["name"], _observed(flavor, projects)

        flavors = with_unlisted(session, nova.flavors(), resources, lambda each: nova.flavor(each.remote_id))
        return dict(session.client.parallel.map(observe, (each for each in flavors if each["name"] in names)))

    def write(self, session: Session[Client], edit: Edit) -> Observed | None:
        nova, seen, changes = session.client.nova, edit.seen, edit.changes
        description = marks.signed(DESCRIPTION, edit.mark) if edit.mark else DESCRIPTION
        # A flavor can't be resized or made private. Servers keep their own copy of it.
        if seen and (edit.action == "delete" or changes.keys() & SIZE or (changes and seen.raw == ["all"])):
            nova.delete_flavor(seen.remote_id)
            seen, changes = None, edit.wanted
        if edit.action == "delete":
            return None
        specs = prefixed(changes, "spec:")
        if seen is None:
            vcpus, ram, disk = (changes[name] for name in SIZE)
            flavor = nova.create_private_flavor(edit.key, vcpus, ram, disk, description)
            flavor["extra_specs"] = nova.set_extra_specs(flavor["id"], specs)
            # Shared last, so that it is never usable before it is tied to the pool.
            return _observed(flavor, nova.share_flavor(flavor["id"], changes["project"]))
        if seen.owner != edit.mark:
            nova.describe_flavor(seen.remote_id, description)
        nova.set_extra_specs(seen.remote_id, specs)
        if "project" in changes:
            for project in {changes["project"]} ^ {*seen.raw}:
                nova.share_flavor(seen.remote_id, project, present=project == changes["project"])
        return None
