"""`tenantry import manifests`: other operators' objects become specs. Each API group has its reader."""

from collections import defaultdict
from collections.abc import Callable

from approvals import importing
from core import yamlio
from core.specs import Values
from platforms.kubernetes.client.terms import Object
from sync.models import Target

Reader = Callable[[list[Object], Target | None], list[Values]]

# A reader gets all the file's objects of the groups that it is listed under, with scalars as text, and the
# target if one was named. The group "" is for documents that have no apiVersion.
readers: dict[str, Reader] = {}


def read(data: bytes, target: Target | None, options: dict[str, str]) -> importing.Imported:
    objects: dict[Reader, list[Object]] = defaultdict(list)
    for document in yamlio.load_all(data, text_scalars=True):
        items = document.get("items", document) if isinstance(document, dict) else document
        for item in items if isinstance(items, list) else [document]:
            group = str(item.get("apiVersion") or "").partition("/")[0] if isinstance(item, dict) else None
            if group not in readers:
                known = ", ".join(sorted(filter(None, readers)))
                raise ValueError(f"Each document must be an object of one of these API groups: {known}.")
            objects[readers[group]].append(item)
    return importing.Imported([spec for reader, own in objects.items() for spec in reader(own, target)])


importing.register(
    importing.Importer("manifests", "Manifests (YAML)", read, ("kubernetes", "hsm"), target_optional=True)
)
