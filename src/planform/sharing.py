"""Threads that lend each other a hand, so that one picture can use every core."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_own = threading.local()


class SharingPool:
    """A pool of threads whose jobs may call `side_by_side` and `is_alone`."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.unfinished: set[Future[Any]] = set()
        self._executor = ThreadPoolExecutor(threads)

    def submit(self, work: Callable[..., R], *arguments: Any) -> Future[R]:
        """Start a job."""
        future = self._executor.submit(self._run, work, arguments)
        self.unfinished.add(future)
        future.add_done_callback(self.unfinished.discard)
        return future

    def _run(self, work: Callable[..., R], arguments: tuple[Any, ...]) -> R:
        _own.pool = self
        try:
            return work(*arguments)
        finally:
            _own.pool = None  # An idle thread must not keep its pool alive.


def _pool_with_idle_threads() -> SharingPool | None:
    pool: SharingPool | None = getattr(_own, "pool", None)
    return pool if pool and max(len(pool.unfinished), 1) < pool.threads else None


def is_alone() -> bool:
    """Whether this is its pool's only job, so that the other cores have nothing to do."""
    pool = _pool_with_idle_threads()
    return pool is not None and len(pool.unfinished) <= 1


def side_by_side(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """As `map`. Idle threads of this one's pool take items from the front, while this one works from the back."""
    pool = _pool_with_idle_threads()
    if pool is None or len(items) < 2:
        return [work(item) for item in items]
    offered = [pool.submit(work, item) for item in items[:-1]]
    try:
        own = [work(items[-1])]
        while offered and offered[-1].cancel():
            offered.pop()
            own.append(work(items[len(offered)]))
        return [future.result() for future in offered] + own[::-1]
    except BaseException:
        wait([future for future in offered if not future.cancel()])
        raise
