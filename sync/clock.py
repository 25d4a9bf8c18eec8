"""How the engine waits. Tests replace these and Django's `timezone.now`, so that waiting takes no time."""

from time import monotonic, sleep

__all__ = ["monotonic", "sleep"]
