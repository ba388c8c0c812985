"""One ordered map over all cores."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


def cores() -> int:
    """Count the cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map[Item, Outcome](
    function: Callable[[Item], Outcome], items: Iterable[Item], workers: int | None = None
) -> Generator[Outcome, None, None]:
    """Apply a function to each item on threads, and yield the outcomes in order, with only a few waiting at a time.

    Threads are enough, since the kernels, hashing and Parquet all release the GIL.
    """
    workers = workers or cores()
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
