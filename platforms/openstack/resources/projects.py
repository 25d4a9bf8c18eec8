"""A project and its quota. Both have the project's name as their key."""

from core.fields import Given
from core.specs import Values
from platforms.openstack import marks
from platforms.openstack.connection import Client
from platforms.openstack.resources import project_id, with_unlisted
from platforms.openstack.target import OpenStackSpec
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource
from sync.types import Edit, Observed, ResourceType, Session, Sort

AT_LEAST = "at least "
UNLIMITED = -1


class ProjectType(ResourceType[Client]):
    name = "project"
    sort = Sort.KEPT  # it may hold volumes, images and networks, of which we know nothing

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        keystone = session.client.keystone
        listed = keystone.projects(domain_id=self._domain(session))
        projects = with_unlisted(session, listed, resources, lambda each: keystone.project(each.remote_id))
        by_id = {project["id"]: project for project in projects}
        by_name = {project["name"].casefold(): project for project in projects}
        return {
            resource.key: self._observed(session, resource, project)
            for resource in resources
            if (project := by_id.get(resource.remote_id) or by_name.get(resource.key.casefold()))
        }

    def write(self, session: Session[Client], edit: Edit) -> Observed | None:
        keystone = session.client.keystone
        tags = [marks.project_tag(edit.mark, edit.resource.tenant_id)] if edit.mark else []
        if edit.seen is None:
            project = keystone.create_project(edit.key, self._domain(session), tags)
            return self._observed(session, edit.resource, project)
        for tag in {*tags} ^ {*marks.project_tags(edit.seen.raw)}:
            keystone.tag(edit.seen.remote_id, tag, present=tag in tags)
        return None

    def _domain(self, session: Session[Client]) -> str:
        return session.client.keystone.id_of("domains", OpenStackSpec.of(session.target).domain)

    def _observed(self, session: Session[Client], resource: Resource, project: Values) -> Observed:
        tags = project["tags"]
        if marks.project_tag(session.installation, resource.tenant_id) in tags:
            owner: str | None = session.installation
        else:
            owner = next(iter(marks.installations(tags) - {session.installation}), None)
        failure = "" if project["enabled"] else "The project is disabled. The cloud's operator can enable it."
        return Observed({}, owner, project["id"], failure=failure, raw=tags)


def at_least(limit: int) -> str:
    """A limit that is raised if need be, and never lowered."""
    return f"{AT_LEAST}{limit}"


def _number(limit: int | str) -> int:
    return int(str(limit).removeprefix(AT_LEAST))


class Quota(ResourceType[Client]):
    name = "project-quota"
    sort = Sort.UNMARKED

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        def observe(resource: Resource) -> Observed | None:
            if not (project := project_id(session, resource)):
                return None
            try:
                return Observed(session.client.nova.quota(project))
            except TargetError as error:
                if error.permanent and not session.client.keystone.project(project):
                    return None
                raise

        found = zip(resources, session.client.parallel.map(observe, resources), strict=True)
        return {resource.key: seen for resource, seen in found if seen}

    def same(self, name: str, wanted: Given, found: Given) -> bool:
        if isinstance(wanted, str) and isinstance(found, int):
            return found == UNLIMITED or found >= _number(wanted)
        return bool(wanted == found)

    def combine(self, name: str, values: list[int | str]) -> int | str:
        # server_group_members is a limit per group, so the shares don't add up.
        limit = (max if name == "server_group_members" else sum)(map(_number, values))
        return at_least(limit) if any(isinstance(value, str) for value in values) else limit

    def write(self, session: Session[Client], edit: Edit) -> Observed:
        limits = {name: _number(limit) for name, limit in edit.changes.items()}
        quota = session.client.nova.set_quota(project_id(session, edit.resource), limits)
        if ignored := [f"{name}={limit}" for name, limit in limits.items() if quota[name] != limit]:
            raise TargetError(
                Cause.REFUSED,
                f"Nova ignores quotas that are set through its API, as it does with unified limits. "
                f"The cloud's operator can set them in Keystone: {', '.join(sorted(ignored))}.",
            )
        return Observed(quota)
