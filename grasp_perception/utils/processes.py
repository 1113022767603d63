"""Running independent jobs in parallel on several processes."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import AbstractContextManager
from multiprocessing import get_context, parent_process
from typing import TypeVar
from unittest import mock

from tqdm import tqdm

from ..errors import GraspError

Job = TypeVar("Job")
Result = TypeVar("Result")

_THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "LP_NUM_THREADS"


def count_workers(workers: int | None) -> int:
    """Return the number of processes for `--workers`. By default there is one for each core."""
    if workers is not None and workers < 1:
        raise GraspError(f"--workers is {workers}. Give at least 1.")
    return workers or len(os.sched_getaffinity(0))


def one_thread_each() -> AbstractContextManager[object]:
    """Return a context in which new processes do not start a thread for each core and library."""
    return mock.patch.dict(os.environ, dict.fromkeys(_THREAD_VARIABLES, "1"))


def parallel_map(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None, title: str
) -> Iterator[Result]:
    """Yield `work(job)` for each job in order, with a progress bar called `title`.

    By default there is one worker process for each core. With one worker, this process does the
    work.
    """
    count = min(count_workers(workers), len(jobs))
    if count <= 1:
        yield from tqdm(map(work, jobs), title, len(jobs), leave=False)
        return
    pool = ProcessPoolExecutor(count, get_context("spawn"), _exit_with_parent)
    try:
        # Only this process handles Ctrl-C. Workers inherit the blocked signal from their start.
        # So do the pool's threads, whose writes to a dead worker must not end this process.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGPIPE})
        try:
            with one_thread_each():
                results = pool.map(work, jobs)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield from tqdm(results, title, len(jobs), leave=False)
    except BrokenProcessPool as error:
        raise GraspError(
            "a worker was killed, perhaps for lack of memory. Give fewer --workers."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _exit_with_parent() -> None:
    """Make this worker exit when its parent does, since a killed parent cannot stop it."""

    def watch() -> None:
        parent = parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
