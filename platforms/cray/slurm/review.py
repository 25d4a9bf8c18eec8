"""What a change to a Cray target or pool means for the Slurm clusters on it."""

from core.changes import Change, Draft
from core.errors import Invalid
from nodes.models import Pool
from nodes.platforms import Resize
from platforms.cray.layout import SLURM, layout_of
from platforms.cray.slurm import wants
from platforms.cray.slurm.models import Cluster
from sync.models import Target


def review_system(change: Change[Target], draft: Draft) -> None:
    spec = change.record.spec
    for offered, excluded, what in (
        ("slurm_addresses", "slurm_excluded", "addresses"),
        ("slurm_vnis", "slurm_excluded_vnis", "VNIs"),
    ):
        if change.alters(offered) and offered in spec and excluded not in spec:
            draft.warn(
                change,
                f"If the system's own Slurm has {what} in {spec[offered]}, list them in {excluded}.",
            )
    draft.touch(Cluster.objects.filter(pool__target=change.record).values_list("pk", flat=True))


def review_pool(change: Change[Pool], resize: Resize, draft: Draft) -> None:
    if change.remove or not (cluster := wants.cluster_on(change.record)):
        return
    if (layout := layout_of(change.record)) and SLURM not in layout.children:
        raise Invalid(
            {"namespaces": [f"The Slurm cluster {cluster.name} lives in {SLURM}. Remove that first."]}
        )
    if resize.dropped:
        draft.say(change, f"No node leaves Slurm {cluster.name} until a step confirms that it is drained.")
