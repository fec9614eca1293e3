"""One pool of threads, for kernels that release the GIL.

numba's own thread layers either kill forked children or cannot be shared by threads.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Iterable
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


@functools.cache
def pool(threads: int) -> ThreadPoolExecutor:
    """Return the shared pool of this size."""
    return ThreadPoolExecutor(threads, _NAME)


if hasattr(os, "register_at_fork"):  # a child inherits the pool, but not its threads
    os.register_at_fork(after_in_child=pool.cache_clear)
