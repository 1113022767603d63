"""Time by stage, against a yardstick that is timed in the same run."""

import resource
import time
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np
from tqdm import trange

from ..detectors.loading import load_detector
from ..frame import Frame
from ..geometry.scene import build_scene
from ..geometry.view import make_view
from ..pipeline import GraspPipeline, trace
from ..settings import Settings
from ..stopwatch import Stopwatch
from ..threads import bound_threads

WARM_UP = 3


class Timing(NamedTuple):
    """Medians, in seconds."""

    stages: dict[str, float]
    frame: float
    yardstick: float  # one eager ResNet-18 pass at 224 px on the CPU
    threads: int
    peak_bytes: int  # resident, before torch was loaded for the yardstick


def time_pipeline(
    pipeline: GraspPipeline, frames: Sequence[Frame], repeats: int, threads: int | None
) -> Timing:
    for frame in [*frames] * WARM_UP:
        pipeline.detect(frame)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    import torch
    from torchvision.models import resnet18

    if threads:
        bound_threads(threads)
    network, image = resnet18().eval(), torch.randn(1, 3, 224, 224)
    laps, passes = [], []
    # They take turns, so that a change in the machine's load slows both alike.
    for index in trange(WARM_UP + repeats, desc="timing", leave=False):
        start = time.perf_counter()
        with torch.inference_mode():
            network(image)
        passes.append(time.perf_counter() - start)
        watch = Stopwatch()
        trace(pipeline, frames[index % len(frames)], watch)
        laps.append(watch.seconds)
    laps, passes = laps[WARM_UP:], passes[WARM_UP:]
    stages = {stage: median(lap[stage] for lap in laps) for stage in laps[0]}
    frame_time = median(sum(lap.values()) for lap in laps)
    return Timing(stages, frame_time, median(passes), torch.get_num_threads(), peak_bytes)


def time_exhaustive_search(settings: Settings, frame: Frame) -> tuple[int, float] | None:
    """The windows of a whole frame, and the seconds that they would take at a sample's rate.

    None for a detector that has no such search.
    """
    from ..detectors.sparse.detector import SparseDetector  # these import torch
    from ..detectors.sparse.windows import ORIGIN, SHAPES, STRIDE, places_in

    detector, _ = load_detector(settings.model_copy(update={"search": "exhaustive"}))
    if not isinstance(detector, SparseDetector):
        return None
    view = make_view(build_scene(frame), detector.pixel_size)
    sample = np.zeros(view.color.shape[:2], bool)
    row, column = (side // 2 // STRIDE * STRIDE + ORIGIN for side in view.color.shape[:2])
    sample[row, column - STRIDE : column + STRIDE + 1] = True
    start = time.perf_counter()
    detector.detect(replace(view, outline=None, mask=sample))
    each = (time.perf_counter() - start) / len(places_in(sample))
    places = len(places_in(np.ones_like(sample)))
    return places * len(SHAPES), places * each
