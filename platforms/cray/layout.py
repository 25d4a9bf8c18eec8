"""The names that follow from a pool's spec on a Cray system."""

from dataclasses import dataclass

from core.specs import Values
from nodes.models import Pool

NAMESPACE = "tenants"  # the only one that TAPMS watches
SLURM = "slurm"
CHILDREN = [SLURM, "user"]
TAPMS_ONLY = ("tapms_name", "tapms_object", "namespaces", "login_group")


@dataclass(frozen=True)
class Layout:
    """The names of what TAPMS makes for a pool."""

    name: str
    object_name: str
    children: list[str]
    labels: dict[str, str]  # the HSM group of each type of node

    @property
    def key(self) -> str:
        return f"{NAMESPACE}/{self.object_name}"

    @property
    def keycloak_group(self) -> str:
        return f"{self.name}-tenant-admin"

    @property
    def namespaces(self) -> list[str]:
        return [self.namespace(child) for child in self.children]

    def namespace(self, child: str) -> str:
        return f"{self.name}-{child}"


def layout_of(pool: Pool, spec: Values | None = None) -> Layout | None:
    """None for a plain HSM group. `spec` stands in for the pool's own."""
    spec, system = spec or pool.spec, pool.target.spec
    if "tapms" not in system or spec.get("plain_group"):
        return None
    short = spec.get("tapms_name") or spec.get("tenant") or spec["name"]
    name, label = f"{system['tapms_prefix']}-{short}", spec.get("group") or short
    labels = {"compute": label, "application": spec.get("login_group") or label}
    return Layout(name, spec.get("tapms_object") or name, spec.get("namespaces", CHILDREN), labels)


def plain_label(spec: Values) -> str:
    return spec.get("group") or "-".join(filter(None, (spec.get("tenant"), spec["name"])))
