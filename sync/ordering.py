"""Resources are written after those that they depend on, and removed before them."""

from collections import defaultdict
from collections.abc import Iterator

from core.bulk import among
from sync.models import Resource, Status


class Order:
    def __init__(self, resources: list[Resource]) -> None:
        self.resources = resources
        self.dependants: dict[str, list[str]] = defaultdict(list)
        if any(resource.wanted is None for resource in resources):
            for ref, after in Resource.objects.filter(wanted__isnull=True).values_list("ref", "after"):
                for needed in after:
                    self.dependants[needed].append(ref)

    def first(self, resource: Resource) -> list[str]:
        """The refs that go before this resource."""
        return self.dependants.get(resource.ref, []) if resource.wanted is None else resource.after

    def waves(self) -> Iterator[list[Resource]]:
        left = {resource.ref: resource for resource in self.resources}
        while left:
            ready = [resource for resource in left.values() if left.keys().isdisjoint(self.first(resource))]
            for resource in (wave := ready or list(left.values())):  # a cycle shows up as blocked resources
                del left[resource.ref]
            yield wave

    def blockers(self, wave: list[Resource]) -> tuple[dict[int, Resource], dict[str, str]]:
        """What each blocked resource waits for, by id, and the remote ids of all that the wave refers to."""
        refs = {ref for resource in wave for ref in (*resource.after, *self.first(resource))}
        others = list(among(Resource.objects.values_list("ref", "status", "remote_id"), "ref", refs))
        slim = Resource.objects.only("ref", "type", "key", "wanted", "tenant")
        unready_refs = (ref for ref, status, _ in others if status != Status.LIVE)
        unready = {other.ref: other for other in among(slim, "ref", unready_refs)}
        blockers = {
            resource.pk: blocker
            for resource in (wave if unready else ())
            if (blocker := next((unready[ref] for ref in self.first(resource) if ref in unready), None))
        }
        return blockers, {ref: remote_id for ref, _, remote_id in others}
