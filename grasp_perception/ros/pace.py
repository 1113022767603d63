"""A benchmark of the detector node's rate, latency and memory, with a camera over DDS."""

import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import tyro

from ..cli.flags import call_with_flags
from ..errors import GraspError, run_with_exit_status
from ..evaluation.speed import median_and_slow, sample_frames, timed, video
from .playback.fake_camera import FakeCamera, detector_process, encode_frame

MAX_MOTION_PX = 20  # with more, the objects leave the picture within a loop
IDLE_TIME_S = 1.5  # how long idle CPU use is measured; it ends before the node warns of silence


def pace(
    frames: tyro.conf.Positional[Path | None] = None,
    rates: tuple[float, ...] = (30, 120),
    seconds: float = 20,
    parameters: tuple[str, ...] = (),
    motion: int = 0,
) -> None:
    """Start a detector, feed it at each rate, and print what it answered and how soon.

    Args:
        frames: A frame folder, whose first ten frames are each shown for a second in turn, with
            a sensor's noise. By default, the demo's frame.
        rates: The camera's rates, in frames per second.
        seconds: How long to run at each rate.
        parameters: The detector's parameters, as name:=value.
        motion: How many pixels the picture moves sideways in each frame. At 30 Hz, 2 is 10 cm/s.
    """
    if not all(0 < each <= 1000 for each in (seconds, *rates)):
        raise GraspError("--rates and --seconds must be above 0, and at most 1000.")
    if abs(motion) > MAX_MOTION_PX:
        raise GraspError(f"--motion is {motion}. Give at most {MAX_MOTION_PX} pixels either way.")
    videos = [[*map(encode_frame, video(frame, motion))] for frame in sample_frames(frames)]
    with detector_process(parameters) as detector:
        camera, start_up = timed(partial(FakeCamera, detector, videos[0][0]))
        print(f"first answer after {start_up:.1f} s")
        with closing(camera):
            for rate in rates:
                play = partial(camera.play, videos, rate, seconds)
                (latencies, sent), cpu = timed(play, camera.detector_cpu_seconds)
                line = f"{rate:g} Hz: answered {len(latencies) / sent:.1%}."
                if latencies:
                    median, slow = (1000 * each for each in median_and_slow(latencies))
                    line += f" Latency: median {median:.0f} ms, 95% within {slow:.0f} ms."
                print(f"{line} CPU: {1000 * cpu / sent:.1f} ms a frame")
            _, cpu = timed(partial(camera.wait, IDLE_TIME_S), camera.detector_cpu_seconds)
            print(f"idle: {cpu / IDLE_TIME_S:.1%} of a core")
            print(f"peak memory: {camera.detector_memory_mb('VmHWM'):.0f} MB")


if __name__ == "__main__":
    sys.exit(run_with_exit_status(lambda: call_with_flags(pace, sys.argv[1:])))
