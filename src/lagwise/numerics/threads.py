"""Parallel maps over a thread pool, and the BLAS thread limit that goes with them."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from threading import current_thread
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

THREAD_NAME_PREFIX = "lagwise-block"
MMAP_THRESHOLD_BYTES = 31 << 20
STREAMED_ITEMS_PER_WORKER = 4


def count_workers() -> int:
    """Return the number of cores that this process may use, or OMP_NUM_THREADS if that is lower and positive."""
    core_count = os.process_cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(core_count, int(limit)) if limit.isdigit() and int(limit) > 0 else core_count


@cache
def _raise_mmap_threshold() -> None:
    """Allocate and free a large array. glibc then reuses the memory of smaller arrays, which avoids page faults."""
    np.empty(MMAP_THRESHOLD_BYTES, np.uint8)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], on_result: Callable[[], None] = lambda: None
) -> list[Result]:
    """Return `function` of each of `items`, in order, and call `on_result` in the calling thread after each.

    A call from a worker thread runs serially, so nested maps do not multiply the number of threads.
    """
    _raise_mmap_threshold()
    worker_count = count_workers()
    is_serial = min(len(items), worker_count) < 2 or current_thread().name.startswith(THREAD_NAME_PREFIX)
    results = []
    with ThreadPoolExecutor(worker_count, THREAD_NAME_PREFIX) as pool:
        for result in (map if is_serial else pool.map)(function, items):
            results.append(result)
            on_result()
    return results


def stream_in_threads[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `function` of each of `items`, in order, holding only one batch of results in memory."""
    batch_size = STREAMED_ITEMS_PER_WORKER * count_workers()
    for start in range(0, len(items), batch_size):
        yield from map_in_threads(function, items[start : start + batch_size])


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Return a context that limits BLAS to one thread: batches already run in parallel, and have small matrices."""
    return _get_threadpool_controller().limit(limits=1, user_api="blas")
