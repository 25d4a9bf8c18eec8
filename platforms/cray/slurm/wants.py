"""What a cluster wants: its SlurmCluster, its Ansible variables, and the steps that are left to people."""

from collections.abc import Iterator

from django.db.models import Count

from core.specs import Values
from core.wants import Want, ref
from nodes.models import Claim, Pool
from nodes.platforms import Member, Members
from platforms.cray import tenants
from platforms.cray.layout import layout_of
from platforms.cray.slurm.allotments import VNI_FIELD
from platforms.cray.slurm.cluster_object import ClusterObject
from platforms.cray.slurm.models import Cluster
from platforms.cray.slurm.specs import ADDRESS_FIELDS, ClusterSpec
from platforms.cray.slurm.steps import FINAL_DRAIN, Steps
from platforms.cray.specs import HsmSpec
from sync.steps import confirmed

# Each claim counts once when its node joins, and again when it has left.
TURNS = {Claim.State.HELD: 1, Claim.State.RELEASING: 1, Claim.State.ENDED: 2}


def key(cluster: Cluster) -> str:
    return f"{cluster.namespace}/{cluster.name}"


def fields(cluster: Cluster) -> Values:
    hosts = {
        f"{daemon}.{field}": f"{cluster.name}-{daemon}{suffix}"
        for daemon in ("slurmctld", "slurmdbd")
        for field, suffix in (("host", ""), ("backupHost", "-backup"))
    }
    # Before USS, slurm.conf is the only place for VNIs.
    vnis = cluster.vnis if cluster.release.uses_uss else ""
    return {
        "tapmsTenantName": cluster.layout.name,
        "tapmsTenantVersion": cluster.release.tenant_version,
        **dict(zip(ADDRESS_FIELDS, cluster.addresses, strict=True)),
        **hosts,
        "config.hsmGroup": cluster.layout.labels["compute"],
        **({VNI_FIELD: vnis} if vnis else {}),
        **cluster.settings,
    }


def variables(cluster: Cluster) -> Values:
    path = key(cluster)
    if cluster.release.uses_uss:
        servers = ",".join(cluster.addresses[:2])
        return {
            "munge_vault_path": f"secret/slurm/{path}/munge",
            "slurmd_options": f"--conf-server {servers}",
        }
    return {"munge_vault_path": f"slurm/{path}/munge", "slurm_conf_url": f"https://rgw-vip.local/wlm/{path}/"}


def variable_files(cluster: Cluster) -> list[str]:
    return [f"group_vars/{label}/slurm.yaml" for label in dict.fromkeys(cluster.layout.labels.values())]


def commit(cluster: Cluster) -> str:
    """The commit that has the cluster's variables, once there is one."""
    return next((file.facts["commit"] for file in tenants.wanted_by(cluster, "yaml-file") if file.facts), "")


def may_have_jobs(cluster: Cluster) -> bool:
    """True from the first write of its SlurmCluster until the final drain is confirmed."""
    sent = any(resource.before is not None for resource in tenants.wanted_by(cluster, ClusterObject.name))
    return sent and FINAL_DRAIN not in confirmed(cluster)


def turnover(pool: Pool) -> int:
    """A number that grows whenever the pool's nodes change."""
    if not pool.started:
        return pool.claims.count()
    return sum(
        TURNS.get(state, 0) * count for state, count in pool.claims.values_list("state").annotate(Count("pk"))
    )


def render(cluster: Cluster) -> Iterator[Want]:
    pool = cluster.pool
    if not pool.started or (cluster.removed and not may_have_jobs(cluster)):
        return
    deployed = tenants.deployed(pool, cluster.layout)
    slurm = Want(pool.target.linked("tapms").pk, ClusterObject.name, key(cluster), fields(cluster), deployed)
    if ClusterSpec.of(cluster).adopt:
        slurm.adopt, slurm.found = True, pool.target.fact("slurm-clusters", {}).get(slurm.key)
    files = []
    if cluster.is_set_up_here and HsmSpec.of(pool.target).vcs:
        vcs = pool.target.linked("vcs").pk
        files = [
            Want(vcs, "yaml-file", path, variables(cluster), deployed) for path in variable_files(cluster)
        ]
    yield from files
    if cluster.removed:
        # Removal reverses the order of `after`: the SlurmCluster, then its variables, then the Tenant.
        slurm.after = [*deployed, *(file.ref for file in files)]
        yield Steps(cluster).final_drain()
    elif cluster.is_set_up_here:
        yield from _first_steps(cluster, slurm, files)
    yield slurm


def _first_steps(cluster: Cluster, slurm: Want, files: list[Want]) -> Iterator[Want]:
    steps = Steps(cluster)
    yield from steps.keycloak(slurm.after)
    needed = list(steps.configure([slurm.ref]))
    if not files:
        needed.append(steps.commit_by_hand(variable_files(cluster), variables(cluster), slurm.after))
    yield from needed
    yield steps.boot(commit(cluster), variables(cluster), [want.ref for want in (slurm, *files, *needed)])


def cluster_on(pool: Pool) -> Cluster | None:
    return Cluster.objects.filter(pool=pool, abandoned=False).first()


def drain_step(pool: Pool, leaving: list[Member]) -> Want | None:
    cluster = cluster_on(pool)
    if cluster and may_have_jobs(cluster):
        if cluster.removed:
            return Steps(cluster).final_drain()
        return Steps(cluster).drain(leaving) if leaving else None
    if leaving and not (cluster and cluster.removed) and (name := stranger_on(pool)):
        why = "That cluster is not managed here. Drain them in it, and reconfigure it afterwards."
        return tenants.drain_step(pool, leaving, f"Slurm {name}", why)
    return None


def stranger_on(pool: Pool) -> str:
    """The name of a SlurmCluster in the pool's tenant that is not ours."""
    layout, strangers = layout_of(pool), pool.target.fact("slurm-clusters", {})
    keys = (key for key, found in strangers.items() if layout and found.get("tapmsTenantName") == layout.name)
    return next(keys, "").partition("/")[2]


def after_resize(pool: Pool) -> Iterator[Want]:
    """The step to reconfigure Slurm, which does not notice a resize by itself."""
    if pool.removed or not (cluster := cluster_on(pool)) or cluster.removed:
        return
    if (turn := turnover(pool)) != cluster.first_turn and not Members(pool).releasing:
        slurm = ref(pool.target.linked("tapms").pk, ClusterObject.name, key(cluster))
        yield Steps(cluster).reconfigure(turn, [*tenants.deployed(pool, cluster.layout), slurm])
