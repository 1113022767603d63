"""A benchmark of the detector node's rate, latency and memory, with a camera over DDS."""

import os
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import tyro

from ...data.folder import read_frames
from ...errors import GraspError
from ...frame import Frame
from ...simulation.scenes import demo_frame
from .fake_camera import (
    FakeCamera,
    FrameMessages,
    detector_process,
    encode_frame,
    process_memory_mb,
)

MAX_FRAMES, LOOP_FRAMES = 10, 12
MAX_MOTION_PX = 20  # with more, the objects leave the picture within a loop
DEPTH_NOISE_M = 0.001  # at 1 m; it grows with the depth squared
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
    shown = islice(read_frames(frames), MAX_FRAMES) if frames else [demo_frame()]
    messages = [_video(frame, motion) for frame in shown]
    with closing(FakeCamera(viewer=False)) as camera:
        start = time.monotonic()
        with detector_process(parameters) as detector:
            camera.wait_for_detector(detector, messages[0][0])
            print(f"first answer after {time.monotonic() - start:.1f} s")
            camera.wait(1)
            for rate in rates:
                busy = _cpu_seconds(detector.pid)
                latencies = _measure_latencies(camera, messages, rate, seconds)
                each = 1000 * (_cpu_seconds(detector.pid) - busy) / len(latencies)
                print(f"{rate:g} Hz: {_summary(latencies, rate)}. CPU: {each:.1f} ms a frame")
            busy = _cpu_seconds(detector.pid)
            camera.wait(IDLE_TIME_S)
            print(f"idle: {(_cpu_seconds(detector.pid) - busy) / IDLE_TIME_S:.1%} of a core")
            print(f"peak memory: {process_memory_mb(detector.pid, 'VmHWM'):.0f} MB")


def _video(frame: Frame, motion: int) -> list[FrameMessages]:
    """Return a loop of noisy copies of a frame, which move `motion` pixels a step and back."""
    encode_frame(frame)  # refuses a frame with no depth
    assert frame.depth is not None
    random, video = np.random.default_rng(0), []
    rows, columns = frame.depth.shape
    for step in range(LOOP_FRAMES):
        shift = motion * min(step, LOOP_FRAMES - step)
        sources = (np.arange(columns) - shift).clip(0, columns - 1)
        color = frame.color[:, sources] + random.integers(-3, 4, (rows, columns, 1), np.int16)
        depth = frame.depth[:, sources]
        depth = depth + DEPTH_NOISE_M * depth**2 * random.standard_normal(depth.shape, np.float32)
        video.append(encode_frame(Frame(color.clip(0, 255).astype(np.uint8), depth, frame.camera)))
    return video


def _measure_latencies(
    camera: FakeCamera, videos: Sequence[Sequence[FrameMessages]], rate: float, seconds: float
) -> list[float | None]:
    """Return each frame's seconds from publication to answer, or None if it was dropped."""
    start, sent = time.monotonic(), {}
    for index in range(max(1, round(rate * seconds))):
        camera.wait(max(start + index / rate - time.monotonic(), 1e-4))
        now = time.monotonic()
        sent[camera.send(videos[int(index / rate) % len(videos)][index % LOOP_FRAMES])] = now
    camera.wait(1)
    return [
        camera.answers[n][0] - sent_at if n in camera.answers else None
        for n, sent_at in sent.items()
    ]


def _summary(latencies: Sequence[float | None], rate: float) -> str:
    """Return one line with the fraction of frames answered and their latencies."""
    answered = [1000 * each for each in latencies if each is not None]
    if not answered:
        return "no answer"
    fraction, third = len(answered) / len(latencies), max(1, len(answered) // 3)
    median, p95 = np.percentile(answered, [50, 95])
    return (
        f"answered {fraction:.1%}, or {fraction * rate:.1f} a second. "
        f"Latency: median {median:.0f} ms, 95% within {p95:.0f} ms; "
        f"first third {np.median(answered[:third]):.0f} ms, "
        f"last third {np.median(answered[-third:]):.0f} ms"
    )


def _cpu_seconds(pid: int) -> float:
    """Return the user and system CPU time that a process has used."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
