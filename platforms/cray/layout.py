"""The names that follow from a pool's spec on a Cray system."""

from dataclasses import dataclass

from core.specs import Values
from nodes.models import Pool
from platforms.cray.specs import CrayPoolSpec, HsmSpec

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


def layout_of(pool: Pool, other_spec: Values | None = None) -> Layout | None:
    """None for a plain HSM group. If given, `other_spec` is used instead of the pool's own."""
    spec, system = CrayPoolSpec.of(other_spec or pool), HsmSpec.of(pool.target)
    if not system.tapms or spec.plain_group:
        return None
    short = spec.tapms_name or spec.tenant or spec.name
    name, label = f"{system.tapms_prefix}-{short}", spec.group or short
    labels = {"compute": label, "application": spec.login_group or label}
    return Layout(name, spec.tapms_object or name, spec.namespaces or CHILDREN, labels)


def plain_label(values: Values) -> str:
    spec = CrayPoolSpec.of(values)
    return spec.group or "-".join(filter(None, (spec.tenant, spec.name)))
