"""Reads and writes any Kubernetes object. A new type needs only its API version, kind and plural."""

from copy import deepcopy

import orjson

from core.specs import Values
from core.wants import Fields
from platforms.kubernetes import fields
from platforms.kubernetes.client import Client
from platforms.kubernetes.client.terms import Object, api_path
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource
from sync.types import Edit, Observed, ResourceType, Session

MARK = "tenantry.io/installation"
FEW_NAMES = 8  # up to this many, fetching by name is cheaper than listing everything
ATTEMPTS = 4


def key_of(document: Object) -> str:
    metadata = document["metadata"]
    return "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))


def mark_of(document: Object) -> str | None:
    return document["metadata"].get("annotations", {}).get(MARK)


class ObjectType(ResourceType[Client]):
    """Keys are `name` or `namespace/name`. Fields are named as in `fields`, or by a shorthand."""

    api_version: str
    kind: str
    plural: str
    shorthands = {"label": "metadata.labels", "annotation": "metadata.annotations", "taint": "spec.taints"}

    def assess(self, document: Object, seen: Observed) -> None:
        """Fill in `waiting`, `failure` and `facts` from the object's status."""

    def version(self, session: Session[Client] | None, resource: Resource) -> str:
        """The API version, where that depends on the cluster. An export has no session."""
        return self.api_version

    def path(self, session: Session[Client], resource: Resource, *, named: bool = True) -> str:
        namespace, _, name = resource.key.rpartition("/")
        return api_path(self.version(session, resource), self.plural, namespace, name if named else "")

    def field_path(self, name: str) -> str:
        word, _, key = name.partition(":")
        return f"{self.shorthands[word]}[{key}]" if word in self.shorthands else name

    def extract(self, document: Object, names: set[str]) -> Fields:
        return {name: fields.get(document, self.field_path(name)) for name in names}

    def alter(self, document: Object, changes: Fields) -> None:
        for name, value in changes.items():
            fields.put(document, self.field_path(name), deepcopy(value))

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        if len(resources) == 1 and (document := session.client.find(self.path(session, resources[0]))):
            return {resources[0].key: self.observe(resources[0], document)}
        by_key, found = {resource.key: resource for resource in resources}, {}
        names = {key.rpartition("/")[2] for key in by_key}
        selectors = [f"metadata.name={name}" for name in names] if len(names) <= FEW_NAMES else [""]
        collection = api_path(self.version(session, resources[0]), self.plural)
        try:
            for selector in selectors:
                for document in session.client.each(collection, fields=selector):
                    if resource := by_key.get(key_of(document)):
                        found[resource.key] = self.observe(resource, document)
        except TargetError as error:
            if error.cause is not Cause.MISSING:
                raise
            if any(resource.wanted is not None for resource in resources):
                version = self.version(session, resources[0])
                raise TargetError(error.cause, f"The cluster has no {self.kind} of {version}.") from error
        return found

    def observe(self, resource: Resource, document: Object) -> Observed:
        metadata = document["metadata"]
        seen = Observed(
            self.extract(document, {*(resource.wanted or ()), *(resource.before or ())}),
            owner=mark_of(document),
            remote_id=metadata["uid"],
            terminating="deletionTimestamp" in metadata,
        )
        self.assess(document, seen)
        metadata.pop("managedFields", None)
        seen.raw = {name: part for name, part in document.items() if name != "status"}
        return seen

    def write(self, session: Session[Client], edit: Edit) -> Observed | None:
        if edit.seen is None:
            document = self._marked(self._blank(session, edit.resource), edit)
            return self.observe(edit.resource, self.create(session, edit.resource, document))
        if edit.action == "delete":
            session.client.delete(self.path(session, edit.resource), uid=edit.seen.remote_id)
            return None
        return self.observe(edit.resource, self._update(session, edit, edit.seen))

    def create(self, session: Session[Client], resource: Resource, document: Object) -> Object:
        return session.client.create(self.path(session, resource, named=False), document)

    def _update(self, session: Session[Client], edit: Edit, seen: Observed) -> Object:
        """Patch against the resourceVersion that was read, because a merge patch replaces whole lists."""
        path, current, attempts = self.path(session, edit.resource), seen.raw, ATTEMPTS
        while True:
            patch = fields.merge_patch(current, self._marked(orjson.loads(orjson.dumps(current)), edit))
            patch.setdefault("metadata", {})["resourceVersion"] = current["metadata"]["resourceVersion"]
            try:
                return session.client.merge(path, patch)
            except TargetError as error:
                if error.cause is not Cause.CONFLICT or not (attempts := attempts - 1):
                    raise
                current = session.client.get(path)
                fresh = self.observe(edit.resource, current)
                # Retry if only unrelated fields changed. If ours did, the engine must compare again.
                if _relevant_state(fresh, edit) != _relevant_state(seen, edit):
                    raise

    def _marked(self, document: Object, edit: Edit) -> Object:
        self.alter(document, edit.changes)
        if self.sort.is_marked:
            fields.put(document, f"metadata.annotations[{MARK}]", edit.mark)
        return document

    def _blank(self, session: Session[Client] | None, resource: Resource) -> Object:
        namespace, _, name = resource.key.rpartition("/")
        metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
        return {"apiVersion": self.version(session, resource), "kind": self.kind, "metadata": metadata}

    def manifest(self, resource: Resource) -> Values | None:
        document = self._blank(None, resource)
        self.alter(document, resource.wanted or {})
        return document


def _relevant_state(seen: Observed, edit: Edit) -> tuple[object, ...]:
    return seen.remote_id, seen.owner, [seen.fields.get(name) for name in edit.changes]
