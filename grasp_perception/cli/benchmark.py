"""The `benchmark` command."""

from itertools import islice
from pathlib import Path

import tyro

from ..data.folder import read_frames
from ..errors import GraspError
from ..pipeline import GraspPipeline
from ..settings import Settings

MOST_FRAMES = 10  # they are held in memory, which is being measured


def benchmark(
    folder: tyro.conf.Positional[Path | None] = None,
    repeats: int = 100,
    settings: Settings = Settings(),
) -> int:
    """Print the time by stage and the peak memory.

    Args:
        folder: A frame folder, whose first ten frames are used. By default, the demo's frame.
        repeats: How many detections to time.
    """
    if repeats < 1:
        raise GraspError(f"--repeats is {repeats}. Give at least 1.")
    from ..evaluation.benchmark import time_exhaustive_search, time_pipeline  # slow to import
    from ..simulation.scenes import demo_frame

    frames = list(islice(read_frames(folder), MOST_FRAMES)) if folder else [demo_frame()]
    pipeline = GraspPipeline(**settings.model_dump())
    timing = time_pipeline(pipeline, frames, repeats, settings.threads)
    rows, columns = frames[0].color.shape[:2]
    print(f"{columns}x{rows} on {pipeline.device}, {timing.threads} threads, medians of {repeats}")
    totals = {"whole frame": timing.frame, "ResNet-18 at 224 px": timing.yardstick}
    for stage, seconds in (timing.stages | totals).items():
        print(f"{stage:20} {seconds * 1000:7.1f} ms {seconds / timing.yardstick:6.2f} passes")
    print(f"{'peak memory':20} {timing.peak_bytes / 1e6:7.0f} MB")
    if exhaustive := time_exhaustive_search(settings, frames[0]):
        windows, seconds = exhaustive
        print(
            f"{'exhaustive search':20} {seconds:7.0f} s  {seconds / timing.frame:6.0f} times as "
            f"long: {windows:,} windows, at the rate of a sample"
        )
    return 0
