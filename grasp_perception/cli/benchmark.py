"""The `benchmark` command, which measures the speed and memory of detection."""

import resource
from functools import partial
from pathlib import Path
from typing import Any

import tyro

from ..pipeline import GraspPipeline
from ..settings import Settings
from ..utils.threads import limit_threads


def benchmark(
    folder: tyro.conf.Positional[Path | None] = None,
    repeats: int = 100,
    scaling: bool = False,
    peer: tuple[tuple[str, int, int, int], ...] = (),
    settings: Settings = Settings(),
    volume_peer: tuple[tuple[str, int, int], ...] = (),
) -> int:
    """Print the time that each stage of detection takes, and the peak memory.

    Times are also given in passes of a reference ResNet-18, which is timed in the same run.

    Args:
        folder: A frame folder, whose first ten frames are used. By default, the demo's frame.
        repeats: How many detections to time.
        scaling: Also time from one to sixty objects, and ten times the pixels. It needs MuJoCo.
        peer: Another torch network to time, eagerly and in ONNX Runtime, as module:name, then its
            input's channels, rows and columns. Repeat the flag for more.
        volume_peer: The same for a network that reads a cube of voxels, with its channels and side.
    """
    from ..evaluation import benchmark as timer  # slow to import
    from ..evaluation.speed import MAX_FRAMES, in_turns, median_and_slow, sample_frames

    frames, pipeline = sample_frames(folder), GraspPipeline(**settings.model_dump())
    for frame in frames * 3:  # until the memory has settled
        pipeline.detect(frame)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    import torch  # only now, or its memory would count

    if settings.threads:
        limit_threads(settings.threads)
    peers = [(n, tuple(s)) for n, *s in peer] + [(n, (c, s, s, s)) for n, c, s in volume_peer]
    networks: list[Any] = [("torchvision.models:resnet18", (3, 224, 224), timer.EAGER)]
    networks += [(*each, runtime) for each in peers for runtime in (timer.EAGER, timer.ONNX)]
    jobs: dict[Any, Any] = {each: timer.network_timer(*each) for each in networks}
    workloads = {str(folder or "demo"): frames}
    workloads |= timer.scaling_workloads(min(repeats, MAX_FRAMES)) if scaling else {}
    jobs |= {name: partial(timer.time_stages, pipeline, each) for name, each in workloads.items()}
    runs: dict[Any, list[Any]] = in_turns(jobs, repeats)

    def print_row(name: str, seconds: float, remark: str = "") -> None:
        passes = seconds / median_and_slow(runs[networks[0]])[0]
        print(f"{name:20} {seconds * 1000:7.1f} ms {passes:6.2f} passes{remark}")

    print(f"on {pipeline.device}, threads: {torch.get_num_threads()}, medians of {repeats}")
    for name, (frame, *_) in workloads.items():
        print(f"{name}, {frame.color.shape[1]}x{frame.color.shape[0]}")
        times = {key: median_and_slow([run[key] for run in runs[name]]) for key in runs[name][0]}
        for stage, (median, _) in times.items():
            print_row(stage, median)
        print_row("95th percentile", times[timer.WHOLE_FRAME][1], "\n")
    for name, shape, runtime in networks:
        remark = f" at {'x'.join(map(str, shape[:0:-1]))} in {runtime}"
        print_row(name.split(":")[-1], median_and_slow(runs[name, shape, runtime])[0], remark)
    print(f"{'peak memory':20} {memory / 1e6:7.0f} MB")
    if estimate := timer.time_exhaustive_search(settings, frames[0]):
        print("exhaustive search    {1:7.0f} s for {0:,} windows, by a sample".format(*estimate))
    return 0
