"""The Tenant object of Stakater's Multi-Tenant Operator: written as v1beta3, and read in any version."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from platforms.kubernetes.client.terms import Object
from platforms.kubernetes.syntax import Malformed

GROUP = "tenantoperator.stakater.com"
API_VERSION = f"{GROUP}/v1beta3"
TENANT_LABEL = "stakater.com/tenant"
ROLES = {"owner": "owners", "member": "editors", "viewer": "viewers"}
READ = {"quota", "desc", "namespaces", "accessControl", "commonMetadata", "specificMetadata", *ROLES.values()}
PARTS = ("labels", "annotations")

Metadata = dict[str, dict[str, str]]  # a namespace's labels and annotations


def namespace_fields(tenant: str, namespaces: Mapping[str, Metadata]) -> Object:
    """Shared metadata goes in `common`, so it also applies to namespaces that the tenant's owners add."""
    common = {part: _shared([metadata[part] for metadata in namespaces.values()]) for part in PARTS}
    specific = []
    for name, metadata in sorted(namespaces.items()):
        own = {part: dict(sorted(metadata[part].items() - common[part].items())) for part in PARTS}
        if any(own.values()):
            specific.append({"namespaces": [name], **_filled(own)})
    prefix = f"{tenant}-"
    listed = {
        "withTenantPrefix": sorted(
            name.removeprefix(prefix) for name in namespaces if name.startswith(prefix)
        ),
        "withoutTenantPrefix": sorted(name for name in namespaces if not name.startswith(prefix)),
        "metadata.common": _filled(common),
        "metadata.specific": specific,
    }
    return {f"spec.namespaces.{path}": value or None for path, value in listed.items()}


def _shared(mappings: list[dict[str, str]]) -> dict[str, str]:
    first = mappings[0] if mappings else {}
    return {key: value for key, value in first.items() if all(each.get(key) == value for each in mappings)}


def _filled(mapping: Object) -> Object:
    return {key: value for key, value in mapping.items() if value}


@dataclass
class Manifest:
    name: str
    quota: str
    namespaces: dict[str, Metadata]  # by full name
    users: dict[str, str] = field(default_factory=dict)  # each one's role
    unread: list[str] = field(default_factory=list)  # settings for which no spec has a field


def read(manifest: Object) -> Manifest:
    """Ignores apiVersion, because Stakater's own guide shows v1beta3 fields under v1beta1."""
    try:
        return _read(manifest["metadata"]["name"], manifest["spec"])
    except (AttributeError, KeyError, TypeError, ValueError):
        raise Malformed("This is not laid out as a Stakater Tenant, with metadata.name and a spec.") from None


def _read(name: str, spec: Object) -> Manifest:
    listed = spec.get("namespaces") or {}
    if isinstance(listed, list):
        listed = {"withTenantPrefix": listed}
    metadata = listed.get("metadata") or {}
    common = metadata.get("common") or spec.get("commonMetadata") or {}
    specific = metadata.get("specific") or spec.get("specificMetadata") or ()
    names = [f"{name}-{short}" for short in _texts(listed, "withTenantPrefix")]
    namespaces = {}
    for full in [*names, *_texts(listed, "withoutTenantPrefix")]:
        layers = [common, *(entry for entry in specific if full in _texts(entry, "namespaces"))]
        namespaces[full] = {
            part: {key: value or "" for layer in layers for key, value in (layer.get(part) or {}).items()}
            for part in PARTS
        }
    if not isinstance(name, str):
        raise TypeError
    found = Manifest(name, spec.get("quota") or "", namespaces)
    found.unread = [key for key, value in spec.items() if value and key not in READ]
    if str((listed.get("sandboxes") or {}).get("enabled")).lower() == "true":
        found.unread.append("namespaces.sandboxes")
    for role, plural in reversed(ROLES.items()):
        holders = (spec.get("accessControl") or spec).get(plural) or {}
        found.users |= dict.fromkeys(_texts(holders, "users"), role)
        found.unread += [f"{plural}.groups"] if _texts(holders, "groups") else []
    return found


def _texts(mapping: Object, key: str) -> list[str]:
    texts = mapping.get(key) or []
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise TypeError
    return texts
