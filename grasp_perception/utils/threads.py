"""Limits for the thread pools of the numerical libraries."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import cv2
from threadpoolctl import ThreadpoolController, threadpool_limits


def limit_threads(count: int) -> None:
    """Limit the pools of OpenCV, BLAS, OpenMP and, if it is loaded, torch to `count` threads.

    The pools belong to the process, so the limit holds for all of it.
    """
    cv2.setNumThreads(count)
    threadpool_limits(count)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Make OpenCV and NumPy's matrix products use one thread during the block.

    On small arrays more threads gain nothing, and they spin for long after each call.
    """
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with _pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        cv2.setNumThreads(before)


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()
