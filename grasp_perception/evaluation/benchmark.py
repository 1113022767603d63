"""The speed benchmark: the time of each stage, and of a reference network in the same run."""

import pkgutil
import resource
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Literal, NamedTuple

import numpy as np
from tqdm import trange

from ..detectors.loading import load_detector
from ..detectors.networks.onnx_runner import OnnxRunner
from ..errors import GraspError
from ..frame import Frame
from ..pipeline import GraspPipeline
from ..scene.scene import build_scene
from ..scene.views import make_view
from ..settings import Settings
from ..utils.threads import limit_threads
from ..utils.timing import Stopwatch

WARM_UP_RUNS = 3
WHOLE_FRAME, SLOW_FRAME = "whole frame", "95th percentile"


class NetworkSpec(NamedTuple):
    """A torch network that takes no arguments, and how it is run."""

    name: str  # module:name
    shape: tuple[int, ...]  # of its input: the channels, then the sides
    runtime: Literal["eager torch", "ONNX Runtime"] = "eager torch"


REFERENCE_NETWORK = NetworkSpec("torchvision.models:resnet18", (3, 224, 224))


class Timing(NamedTuple):
    """Median times in seconds, and the number of threads that torch used."""

    workloads: dict[str, dict[str, float]]  # by workload, then by stage, WHOLE_FRAME or SLOW_FRAME
    networks: dict[NetworkSpec, float]  # one pass in float32 on the CPU
    threads: int


def peak_memory_bytes(pipeline: GraspPipeline, frames: Sequence[Frame]) -> int:
    """Run the pipeline on the frames, and return the process's peak resident memory so far.

    Call this before torch is imported for the reference network, or torch's memory counts too.
    """
    for frame in [*frames] * WARM_UP_RUNS:
        pipeline.detect(frame)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def time_pipeline(
    pipeline: GraspPipeline,
    workloads: Mapping[str, Sequence[Frame]],
    peers: Sequence[NetworkSpec],
    repeats: int,
    threads: int | None,
) -> Timing:
    """Return the median times of the pipeline on each workload, and of the networks.

    The networks are REFERENCE_NETWORK, and the `peers` in both runtimes. Warm-up runs are not
    counted.
    """
    import torch

    if threads:
        limit_threads(threads)
    peers = [each for peer in peers for each in (peer, peer._replace(runtime="ONNX Runtime"))]
    passes = {peer: _timed_pass(peer) for peer in (REFERENCE_NETWORK, *peers)}
    runs: dict[str, list[dict[str, float]]] = defaultdict(list)
    times: dict[NetworkSpec, list[float]] = defaultdict(list)
    # The measurements are interleaved, so that a change in the machine's load affects all equally.
    for index in trange(WARM_UP_RUNS + repeats, desc="timing", leave=False):
        for peer in peers:
            times[peer].append(passes[peer]())
        for name, frames in workloads.items():
            times[REFERENCE_NETWORK].append(passes[REFERENCE_NETWORK]())
            stopwatch = Stopwatch()
            pipeline.detect_with_scene(frames[index % len(frames)], stopwatch)
            runs[name].append(stopwatch.seconds | {WHOLE_FRAME: sum(stopwatch.seconds.values())})
    return Timing(
        {name: _summary(each[WARM_UP_RUNS:]) for name, each in runs.items()},
        {peer: median(times[peer][WARM_UP_RUNS:]) for peer in passes},
        torch.get_num_threads(),
    )


def _summary(runs: Sequence[dict[str, float]]) -> dict[str, float]:
    """Return each stage's median time, and the 95th percentile of the whole frame's."""
    slow = float(np.quantile([run[WHOLE_FRAME] for run in runs], 0.95))
    return {stage: median(run[stage] for run in runs) for stage in runs[0]} | {SLOW_FRAME: slow}


def _timed_pass(peer: NetworkSpec) -> Callable[[], float]:
    """Return a function that runs the network once on the CPU and returns the seconds it took."""
    import torch

    try:
        network, image = pkgutil.resolve_name(peer.name)().eval(), torch.randn(1, *peer.shape)
        run: Callable[[], object] = partial(network, image)
        run()
        if peer.runtime == "ONNX Runtime":
            from ..training.detector.export import to_onnx

            model = to_onnx(network, image, {}).SerializeToString()
            run = partial(OnnxRunner(model, torch.get_num_threads()), image.numpy())
    except Exception as error:  # it is anyone's code
        raise GraspError(
            f"cannot run {peer.name} in {peer.runtime} on an input of {peer.shape}: {error}. Give "
            "a torch network on PYTHONPATH that takes no arguments, as module:name, then the "
            "channels and the sides of its input."
        ) from error

    @torch.inference_mode()
    def timed() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return timed


def time_exhaustive_search(settings: Settings, frame: Frame) -> tuple[int, float] | None:
    """Return a frame's number of windows, and the estimated seconds to score all of them.

    The estimate comes from three window centers. Returns None unless the detector is the sparse
    one.
    """
    from ..detectors.sparse.detector import SparseDetector  # these import torch
    from ..detectors.sparse.windows import (
        WINDOW_ORIGIN_PX,
        WINDOW_SHAPES,
        WINDOW_STRIDE_PX,
        window_centers,
    )

    if settings.detector == "none":
        return None
    detector, _ = load_detector(settings.model_copy(update={"search": "exhaustive"}))
    if not isinstance(detector, SparseDetector):
        return None
    view = make_view(build_scene(frame), detector.pixel_size)
    sample = np.zeros(view.color.shape[:2], bool)
    row, column = (
        side // 2 // WINDOW_STRIDE_PX * WINDOW_STRIDE_PX + WINDOW_ORIGIN_PX
        for side in view.color.shape[:2]
    )
    sample[row, column - WINDOW_STRIDE_PX : column + WINDOW_STRIDE_PX + 1] = True
    start = time.perf_counter()
    detector.detect(replace(view, outline=None, mask=sample))
    each = (time.perf_counter() - start) / len(window_centers(sample))
    centers = len(window_centers(np.ones_like(sample)))
    return centers * len(WINDOW_SHAPES), centers * each
