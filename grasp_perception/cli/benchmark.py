"""The `benchmark` command, which measures the speed and memory of detection."""

from itertools import islice
from pathlib import Path

import tyro

from ..data.folder import read_frames
from ..errors import GraspError
from ..pipeline import GraspPipeline
from ..settings import Settings

MAX_FRAMES = 10  # few, because the frames count toward the measured memory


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
    if repeats < 1:
        raise GraspError(f"--repeats is {repeats}. Give at least 1.")
    from ..evaluation import benchmark as timer  # slow to import
    from ..simulation.scenes import demo_frame

    frames = list(islice(read_frames(folder), MAX_FRAMES)) if folder else [demo_frame()]
    pipeline = GraspPipeline(**settings.model_dump())
    memory, workloads = timer.peak_memory_bytes(pipeline, frames), {str(folder or "demo"): frames}
    if scaling:
        from ..evaluation.scaling import scaling_workloads

        workloads |= scaling_workloads(min(repeats, MAX_FRAMES))
    peers = [timer.NetworkSpec(name, tuple(shape)) for name, *shape in peer]
    peers += [timer.NetworkSpec(name, (depth, *[side] * 3)) for name, depth, side in volume_peer]
    timing = timer.time_pipeline(pipeline, workloads, peers, repeats, settings.threads)

    def print_row(name: str, seconds: float, remark: str = "") -> None:
        """Print a time in milliseconds, and in passes of the reference network."""
        passes = seconds / timing.networks[timer.REFERENCE_NETWORK]
        print(f"{name:20} {seconds * 1000:7.1f} ms {passes:6.2f} passes{remark}")

    print(f"on {pipeline.device}, threads: {timing.threads}, medians of {repeats}")
    for name, stages in timing.workloads.items():
        rows, columns = workloads[name][0].color.shape[:2]
        print(f"\n{name}, {columns}x{rows}")
        for stage, seconds in stages.items():
            print_row(stage, seconds)
    print()
    frame_seconds = next(iter(timing.workloads.values()))[timer.WHOLE_FRAME]
    for (name, shape, runtime), seconds in timing.networks.items():
        size = "x".join(map(str, shape[:0:-1]))
        remark = (
            f" at {size} in {runtime}, {seconds / frame_seconds:.1f} times the first whole frame"
        )
        print_row(name.split(":")[-1], seconds, remark)
    print(f"{'peak memory':20} {memory / 1e6:7.0f} MB")
    if exhaustive := timer.time_exhaustive_search(settings, frames[0]):
        windows, seconds = exhaustive
        print(
            f"{'exhaustive search':20} {seconds:7.0f} s  {seconds / frame_seconds:6.0f} times as "
            f"long: {windows:,} windows, at the rate of a sample"
        )
    return 0
