"""Ties Kubernetes into the engine."""

from platforms.kubernetes import importers, labels, platform, shared  # noqa: F401  (they register)
from platforms.kubernetes.openshift import placement  # noqa: F401  (they register)
