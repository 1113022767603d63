"""A second thread for compiled work, and limits for the pools of the numerical libraries."""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import TypeVar

import cv2
from threadpoolctl import LibController, ThreadpoolController, threadpool_limits

Result = TypeVar("Result")

_threads = cv2.getNumThreads()  # which respects a container's limit


def in_background(work: Callable[[], Result]) -> Callable[[], Result]:
    """Start work that mostly releases the GIL, and return a function that waits for its result.

    With one thread, or while the second is still busy or asleep, that function does the work.
    """
    if _threads < 2:
        return work
    future = _worker(os.getpid()).submit(work)
    return lambda: work() if future.cancel() else future.result()


def in_halves(work: Callable[[slice], Result], count: int, least: float) -> list[Result]:
    """Return the results of work on both halves of so many items, or on all of under `least`."""
    if count < least or _threads < 2:
        return [work(slice(count))]
    second = in_background(partial(work, slice(count // 2, count)))
    return [work(slice(count // 2)), second()]


@cache  # a forked process has lost its parent's thread
def _worker(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "grasp_perception")


def limit_threads(count: int) -> None:
    """Limit the pools of OpenCV, BLAS, OpenMP and, if it is loaded, torch to `count` threads.

    The pools belong to the process, so the limit holds for all of it.
    """
    global _threads
    _threads = count
    cv2.setNumThreads(count)
    threadpool_limits(count)
    limit_torch()


def limit_torch() -> None:
    """Apply the limit to torch if it is loaded, which may be long after `limit_threads`."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(_threads)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Make OpenCV and NumPy's matrix products use one thread during the block.

    On small arrays more threads gain nothing, and they spin for long after each call.
    """
    before, counts = cv2.getNumThreads(), [pool.num_threads for pool in _blas_pools()]
    cv2.setNumThreads(1)
    for pool in _blas_pools():
        pool.set_num_threads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)
        for pool, count in zip(_blas_pools(), counts, strict=True):
            pool.set_num_threads(count)


@cache
def _blas_pools() -> list[LibController]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
