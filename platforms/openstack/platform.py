"""OpenStack as a platform: how a cloud is reached and checked, and what its pools are."""

from collections.abc import Iterator
from pathlib import Path

from core.changes import Change, Draft
from core.errors import Invalid
from core.text import brief
from core.wants import Want
from nodes.models import Pool
from nodes.platforms import Members, Parked, Platform, Resize
from platforms.openstack import adoption, discovery, placement, pool_review, pools
from platforms.openstack.connection import Client
from platforms.openstack.pools import OpenStackPoolSpec, aggregate_name
from platforms.openstack.resources import SILENT_CELL
from platforms.openstack.target import OpenStackSpec, roles
from sync.drivers.errors import Cause, TargetError
from sync.models import Target


class OpenStack(Platform[Client]):
    name, spec, pool_spec = "openstack", OpenStackSpec, OpenStackPoolSpec
    parks_until_assigned = True

    discover = staticmethod(discovery.discover)
    adoptable = staticmethod(adoption.adoptable)
    render_pool = staticmethod(pools.render)
    found = staticmethod(pools.found)
    hypervisors = staticmethod(placement.hypervisors)

    def connect(self, target: Target) -> Client:
        from platforms.openstack.client import OpenStack as Api

        return Api(target.credential() or Path(), OpenStackSpec.of(target).cloud)

    def check(self, target: Target, client: Client) -> None:
        try:
            client.check()
        except TargetError as error:
            if error.cause is Cause.SERVER and (silent := client.nova.silent_hosts()):
                raise TargetError(error.cause, SILENT_CELL.format(brief(silent))) from error
            raise
        for domain in {OpenStackSpec.of(target).domain, OpenStackSpec.of(target).user_domain}:
            client.keystone.require("domains", domain)
        for role in set(roles(target).values()):
            client.keystone.require("roles", role)

    def identity(self, client: Client) -> str:
        return client.identity()

    def review(self, change: Change[Target], draft: Draft) -> None:
        in_use = change.record.resources.filter(type="project").exists()
        if in_use and (moved := [name for name in ("domain", "user_domain") if change.alters(name)]):
            raise Invalid({name: ["This can't change while tenants have projects here."] for name in moved})

    def review_pool(self, change: Change[Pool], resize: Resize, draft: Draft) -> None:
        pool_review.review(change, resize, draft, aggregate_name(change.record))

    def busy(self, pool: Pool) -> set[str]:
        return {member.name for member in Members(pool).all} & pool.target.fact("servers", {}).keys()

    def park(self, target: Target, nodes: list[Parked]) -> Iterator[Want]:
        for node in nodes:
            yield (disabled := Want(target.pk, "disabled-host", node.name, nodes=[node.node_id]))
            if node.leaving:
                host = {f"host:{node.name}": True}
                yield Want(target.pk, "empty-host", node.name, host, [disabled.ref], [node.node_id])
