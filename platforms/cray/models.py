"""Django looks for an app's models here."""

from platforms.cray.slurm.models import Allotment, Cluster, Revision

__all__ = ["Allotment", "Cluster", "Revision"]
