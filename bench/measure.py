"""Timing, and the tables that the benchmarks print."""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

PACE = 0.02  # between requests, which keeps one client under the API's rate limit


def once(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median(work: Callable[[], object], runs: int = 21, warm_ups: int = 3) -> float:
    times = []
    for _ in range(warm_ups + runs):
        times.append(once(work))
        time.sleep(PACE)
    return statistics.median(times[warm_ups:])


def in_turns(works: Sequence[Callable[[], object]], turns: int, runs: int) -> list[float]:
    """The median of each. They take turns, so that a slow spell of the machine falls on all alike."""
    medians = [[median(work, runs, runs // 3) for work in works] for _ in range(turns)]
    return [statistics.median(own) for own in zip(*medians, strict=True)]


def shown(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.{1 if seconds < 0.02 else 0}f} ms"


def beside(ours: float, theirs: float | None) -> str:
    return shown(ours) if theirs is None else f"{shown(ours)} ({theirs / ours:.1f}x)"


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def largest_child_mib(pid: int) -> int:
    """Resident memory of the largest of a web server's workers. Linux only."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    statuses = (Path(f"/proc/{child}/status").read_text() for child in children)
    return max(int(status.partition("VmRSS:")[2].split()[0]) for status in statuses) // 1024
