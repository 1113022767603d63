"""Independent jobs on several processes."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import TypeVar
from unittest import mock

from tqdm import tqdm

from .errors import GraspError

Job = TypeVar("Job")
Answer = TypeVar("Answer")

# Each library would otherwise start a thread a core in every process.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "LP_NUM_THREADS"), "1")


def in_parallel(
    work: Callable[[Job], Answer], jobs: Sequence[Job], workers: int | None, title: str
) -> Iterator[Answer]:
    """The answers in order, with a progress bar. By default there is a worker for each core."""
    if workers is not None and workers < 1:
        raise GraspError(f"--workers is {workers}. Give at least 1.")
    count = min(workers or len(os.sched_getaffinity(0)), len(jobs))
    if count <= 1:
        yield from tqdm(map(work, jobs), title, len(jobs), leave=False)
        return
    deaf = signal.SIGINT, signal.SIG_IGN  # Ctrl-C is for this process to answer
    with ProcessPoolExecutor(count, get_context("spawn"), signal.signal, deaf) as pool:
        with mock.patch.dict(os.environ, _ONE_THREAD):
            answers = pool.map(work, jobs)
        yield from tqdm(answers, title, len(jobs), leave=False)
