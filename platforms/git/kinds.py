"""Ties Git into the engine."""

from platforms.git import resources, target  # noqa: F401  (they register)
