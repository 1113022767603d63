"""The frames, the clock and the summary that all measurements of speed share."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import trange

from ..data.folder import read_frames
from ..errors import GraspError
from ..frame import Frame
from ..simulation.scenes import demo_frame

Key = TypeVar("Key")
Result = TypeVar("Result")
MAX_FRAMES = 10  # few, because the frames count toward the measured memory
WARM_UP_RUNS, LOOP_FRAMES = 3, 12
DEPTH_NOISE_M = 0.001  # at 1 m; it grows with the depth squared


def sample_frames(folder: Path | None) -> list[Frame]:
    """Return a folder's first frames, or the demo's frame."""
    return list(islice(read_frames(folder), MAX_FRAMES)) if folder else [demo_frame()]


def video(frame: Frame, motion: int) -> Iterator[Frame]:
    """Yield a loop of noisy copies of a frame, which move `motion` pixels a step and back."""
    if frame.depth is None:
        raise GraspError(f"{frame.name} has no depth. Add {frame.name}d.png.")
    random, (rows, columns) = np.random.default_rng(0), frame.depth.shape
    for step in range(LOOP_FRAMES):
        sources = (np.arange(columns) - motion * min(step, LOOP_FRAMES - step)).clip(0, columns - 1)
        color = frame.color[:, sources] + random.integers(-3, 4, (rows, columns, 1), np.int16)
        depth = frame.depth[:, sources]
        depth = depth + DEPTH_NOISE_M * depth**2 * random.standard_normal(depth.shape, np.float32)
        yield Frame(color.clip(0, 255).astype(np.uint8), depth, frame.camera)


def timed(
    work: Callable[[], Result], clock: Callable[[], float] = time.perf_counter
) -> tuple[Result, float]:
    """Return the result of `work`, and the seconds that it took."""
    start = clock()
    return work(), clock() - start


def in_turns(jobs: Mapping[Key, Callable[[int], Result]], repeats: int) -> dict[Key, list[Result]]:
    """Return each job's results after a warm-up. They take turns, so load affects all equally."""
    turns = trange(-WARM_UP_RUNS, repeats, desc="timing", leave=False)
    results = [{key: job(turn) for key, job in jobs.items()} for turn in turns]
    return {key: [each[key] for each in results[WARM_UP_RUNS:]] for key in jobs}


def median_and_slow(seconds: Sequence[float]) -> list[float]:
    """Return the median and the 95th percentile."""
    return np.quantile(seconds, [0.5, 0.95]).tolist()
