"""One pool of threads, for kernels that release the GIL.

numba's own thread layers either kill forked children or cannot be shared by threads.
"""

from __future__ import annotations

import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fgraph.limits import thread_count

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_NAME = "fgraph-worker"


def available_threads() -> int:
    """Return how many threads the caller may use: one, if it is itself a worker."""
    return 1 if threading.current_thread().name.startswith(_NAME) else thread_count()


def thread_map(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """Return ``[function(item) for item in items]``, computed on all cores."""
    items = list(items)
    threads = available_threads() if len(items) > 1 else 1
    return list(pool(threads).map(function, items) if threads > 1 else map(function, items))


def one_ahead(function: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """Yield ``function(item)`` for each item, while another thread works out the next answer."""
    threads = available_threads()
    if threads == 1:
        yield from map(function, items)
        return
    futures = (pool(threads).submit(function, item) for item in items)
    waiting = list(itertools.islice(futures, 1))
    while waiting:
        waiting += itertools.islice(futures, 1)
        yield waiting.pop(0).result()


@functools.cache
def pool(threads: int) -> ThreadPoolExecutor:
    """Return the shared pool of this size."""
    return ThreadPoolExecutor(threads, _NAME)


if hasattr(os, "register_at_fork"):  # a child inherits the pool, but not its threads
    os.register_at_fork(after_in_child=pool.cache_clear)
