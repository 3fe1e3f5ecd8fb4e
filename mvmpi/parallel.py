"""Work on every core, in order, with little of it waiting in memory."""

import ctypes
import os
import platform
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def cores() -> int:
    return len(os.sched_getaffinity(0))


def keep_freed_memory() -> None:
    """Stop glibc from unmapping large arrays: faulting them back costs a quarter of the time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def on_all_cores(
    function: Callable[[A], B],
    items: Iterable[A],
    pool: Callable[[int], Executor] = ThreadPoolExecutor,
) -> Iterator[B]:
    """As `map`. An executor's own would take in every item before giving the first result."""
    workers = pool(cores())
    coming: deque[Future[B]] = deque()
    try:
        for item in items:
            coming.append(workers.submit(function, item))
            if len(coming) > 8 * cores():
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        workers.shutdown(cancel_futures=True)
