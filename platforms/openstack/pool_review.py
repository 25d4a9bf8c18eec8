"""What a plan says of a pool on a cloud."""

from collections import Counter
from collections.abc import Callable, Collection

from core.changes import Change, Draft
from core.errors import Invalid
from core.models import Site
from core.text import brief, counted
from nodes.models import Pool, Sighting
from nodes.platforms import Members, Resize
from nodes.specs import PoolSpec
from platforms.openstack import discovery, isolation, marks, nova_config, server_groups
from platforms.openstack.projects import Project


def review(change: Change[Pool], resize: Resize, draft: Draft, aggregate: str) -> None:
    pool = change.record
    if change.before and change.after and change.alters("aggregate"):
        raise Invalid({"aggregate": ["This can't change. Remove the pool, and ask for another."]})
    project = Project(pool.tenant, pool.target) if pool.tenant else None
    project_id = project.surveyed().get("id", "") if project else ""
    if change.after and (change.before is None or change.alters("adopt")):
        _aggregate(change, draft, aggregate, project_id, [each.name for each in resize.added + resize.kept])
    if project is None:
        return
    (project.review if change.after else project.review_removal)(change, draft)
    if resize.added:
        verdict = isolation.of(pool.target)
        (draft.say if verdict.complete else draft.warn)(change, verdict.sentence)
        _gpus(change, draft, resize.added)
        if busy := _servers(project, resize.added, lambda owner: owner != project_id):
            draft.warn(
                change, f"Other projects run servers on {brief(busy)}. The pool waits for them to leave."
            )
            draft.say(
                change, "", staff_text=f"To migrate off {brief(busy)}: {counted(busy.total(), 'server')}."
            )
    if resize.dropped:
        if busy := _servers(project, resize.dropped, lambda owner: owner == project_id):
            drained = {member.name for member in Members(pool).releasing if member.drain}
            if hosts := busy.keys() & drained:
                text = "These hosts take no new ones, and stay in the pool until they are empty."
                draft.warn(change, f"The project runs servers on {brief(hosts)}. {text}")
            if hosts := busy.keys() - drained:
                text = "They keep running, and the next pool there waits for them to leave."
                draft.warn(change, f"The project runs servers on {brief(hosts)}. {text}")
        server_groups.review_fewer_hosts(project, change, draft)


def _servers(project: Project, hosts: list[Sighting], counts: Callable[[str], bool]) -> Counter[str]:
    servers = project.target.fact("servers", {})
    by_host = {h.name: sum(n for owner, n in servers.get(h.name, {}).items() if counts(owner)) for h in hosts}
    return +Counter(by_host)


def _gpus(change: Change[Pool], draft: Draft, hosts: list[Sighting]) -> None:
    target = change.record.target
    abilities = nova_config.abilities(target, [host.node_id for host in hosts])
    if unserved := [host.name for host in hosts if host.node.gpus and not abilities[host.node_id].aliases]:
        text = f"No PCI alias serves the GPUs of {brief(unserved)}, so no flavor has them yet."
        draft.warn(change, text, staff_text=f"{text} Import their lspci output, and add a PCI alias.")
    scheduler = nova_config.scheduler(target)
    needed = {"AggregateInstanceExtraSpecsFilter": "the pool's flavors are not kept to this pool"}
    if any(each.aliases for each in abilities.values()):
        needed["PciPassthroughFilter"] = "a server may be sent to a host that has no device free"
    for name, consequence in needed.items():
        if scheduler and name not in scheduler.filters:
            draft.warn(change, f"The scheduler of {target.name} lacks {name}, so {consequence}.")


def _aggregate(
    change: Change[Pool], draft: Draft, name: str, project_id: str, hosts: Collection[str]
) -> None:
    """Warn if the cloud already has an aggregate with the pool's name that isn't ours."""
    target = change.record.target
    found = discovery.surveyed_aggregate(target, name)
    if found is None or found["metadata"].get(marks.OWNER_KEY) == Site.get().installation:
        return
    if not PoolSpec.of(change.record).adopt:
        draft.warn(
            change, f"{target.name} has an aggregate {name}, so this will fail until an admin adopts it."
        )
        return
    if strays := set(found["hosts"]) - set(hosts):
        draft.danger(change, f"Takes {brief(strays)} out of the aggregate {name}.")
    if others := marks.projects_of(found) - {project_id}:
        draft.danger(change, f"Takes the aggregate {name} from {counted(len(others), 'other project')}.")
