"""Builds specs that adopt existing SlurmClusters without changing them."""

from core.specs import Values
from nodes.models import Pool
from platforms.cray.adoption import Adoption
from platforms.cray.layout import SLURM, layout_of
from platforms.cray.slurm.allotments import VNI_FIELD
from platforms.cray.slurm.cluster_object import IDENTITY
from platforms.cray.slurm.models import Cluster
from platforms.cray.slurm.specs import ADDRESS_FIELDS, ClusterSpec
from platforms.cray.specs import CrayPoolSpec
from sync.models import Target


def own_cluster(gathered: Adoption, pool: Pool, name: str) -> Cluster | None:
    return gathered.once(_own_clusters).get((pool.pk, name))


def _own_clusters(target: Target) -> dict[tuple[int, str], Cluster]:
    return {(one.pool_id, one.name): one for one in Cluster.objects.filter(pool__target=target)}


def add_cluster(gathered: Adoption, pool: Pool, key: str, found: Values) -> None:
    layout, (namespace, _, name) = layout_of(pool), key.partition("/")
    assert layout is not None
    expected = {"namespace": layout.namespace(SLURM), "hsmGroup": layout.labels["compute"]}
    for field, value in (("namespace", namespace), ("hsmGroup", found.get("config.hsmGroup"))):
        if value != expected[field]:
            raise ValueError(
                f"The {field} of the SlurmCluster {name} must be {expected[field]}, as its tenant's is."
            )
    if lacking := [field for field in ADDRESS_FIELDS if field not in found]:
        raise ValueError(f"The SlurmCluster {name} has no {lacking[0]}.")
    spec: Values = {
        "kind": "slurm-cluster",
        "tenant": CrayPoolSpec.of(pool).tenant or None,
        "name": name,
        "pool": CrayPoolSpec.of(pool).name,
    }
    spec["settings"] = {path: value for path, value in found.items() if path not in IDENTITY}
    spec["adopt"] = True
    if own := own_cluster(gathered, pool, name):
        spec["settings"] = ClusterSpec.of(own).settings | spec["settings"]
    else:
        spec["addresses"] = [found[field] for field in ADDRESS_FIELDS]
        spec["set_up_by_hand"] = key in gathered.fact("slurm-clusters")
        spec |= {"vnis": found[VNI_FIELD]} if VNI_FIELD in found else {}
    gathered.specs.append(spec)


def add_found_clusters(gathered: Adoption, pool: Pool) -> None:
    layout = layout_of(pool)
    for key, found in gathered.fact("slurm-clusters").items():
        if (
            layout
            and found.get("tapmsTenantName") == layout.name
            and not own_cluster(gathered, pool, key.partition("/")[2])
        ):
            add_cluster(gathered, pool, key, found)
