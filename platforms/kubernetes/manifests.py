"""`tenantry import manifests`: other operators' objects become specs. Each API group has its reader."""

from collections import defaultdict

from approvals import importing
from core import yamlio
from core.registry import hooks
from core.specs import Values
from platforms.kubernetes.client.terms import Object
from sync.models import Target


class ManifestReader:
    """Subclass it, and add it to `hooks`."""

    groups: tuple[str, ...]  # the API groups that it reads; "" is for documents that have no apiVersion

    def read_objects(self, objects: list[Object], target: Target | None) -> list[Values]:
        """Turn the file's objects of `groups` into specs. Scalars are text; `target` may be None."""
        raise NotImplementedError


def read(data: bytes, target: Target | None, options: dict[str, str]) -> importing.Imported:
    readers = {group: one for one in hooks if isinstance(one, ManifestReader) for group in one.groups}
    objects: dict[ManifestReader, list[Object]] = defaultdict(list)
    for document in yamlio.load_all(data, text_scalars=True):
        items = document.get("items", document) if isinstance(document, dict) else document
        for item in items if isinstance(items, list) else [document]:
            group = str(item.get("apiVersion") or "").partition("/")[0] if isinstance(item, dict) else None
            if group not in readers:
                known = ", ".join(sorted(filter(None, readers)))
                raise ValueError(f"Each document must be an object of one of these API groups: {known}.")
            objects[readers[group]].append(item)
    return importing.Imported(
        [spec for reader, own in objects.items() for spec in reader.read_objects(own, target)]
    )


MANIFESTS = importing.Importer(
    "manifests", "Manifests (YAML)", read, ("kubernetes", "hsm"), target_optional=True
)
