"""Runs calls in parallel, for APIs that have no bulk operation."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from operator import call as invoke
from typing import Any, TypeVar

from sync.drivers.errors import TargetError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Parallel:
    """One per client, so that `width` limits all its callers together. Nested use can deadlock."""

    def __init__(self, width: int) -> None:
        self._threads = ThreadPoolExecutor(width)
        self._target_error: tuple[float, TargetError] | None = None

    def map(self, call: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """After an error no more calls begin. It is raised once those that had begun have ended."""
        asked, items = time.monotonic(), list(items)
        if len(items) < 2:
            return list(map(call, items))
        futures = [self._threads.submit(self._attempt, call, item, asked) for item in items]
        _, unfinished = wait(futures, return_when=FIRST_EXCEPTION)
        wait([future for future in unfinished if not future.cancel()])
        return [future.result() for future in futures]

    def each(self, *calls: Callable[[], Any]) -> list[Any]:
        return self.map(invoke, calls)

    def _attempt(self, call: Callable[[Item], Result], item: Item, asked: float) -> Result:
        if self._target_error and self._target_error[0] > asked:  # fail queued calls fast
            raise self._target_error[1]
        try:
            return call(item)
        except TargetError as error:
            if error.target_wide:
                self._target_error = time.monotonic(), error
            raise
