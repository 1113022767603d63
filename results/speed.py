"""Speed: the time of a frame and the node's pace, each in turns with the release."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any
from unittest import mock

from grasp_perception.evaluation.speed import in_turns, median_and_slow, sample_frames, video

from .detector import Detect, detector_of, frames
from .figures import Figures, mean, resampled
from .run import Run, UnavailableError

FOLDERS = {"osd": "real/osd", "cornell": "cornell-rgbd"}
MOTIONS_PX = {"at rest": 0, "moving": 2}
CHANGING = "changing"  # each frame shows another scene
BOTH_TOOLS = "panda+cup_20"
RATE_HZ, MAX_LATENCY_S = 30, 0.05
PAUSE_S = 0.05  # in which the other version's threads stop spinning
MAX_OTHER_LOAD = 0.25  # cores


def measure_frames(run: Run, part: str) -> dict[str, Figures]:
    """Return the median and the 95th percentile of a detection that knows no earlier frame."""
    folders, trees = {row: run.folder(name) for row, name in FOLDERS.items()}, run.trees()

    def seconds(detect: Detect, folder: Path, gripper: str, turn: int) -> float:
        names = list(frames(folder))
        time.sleep(PAUSE_S)
        return detect(folder, names[turn % len(names)], turn // len(names), gripper=gripper).seconds

    def measure(folder: Path) -> dict[str, list[float]]:
        with ExitStack() as stack:
            detectors = {key: stack.enter_context(detector_of(t)) for key, t in trees.items()}
            jobs = {
                key: partial(seconds, detect, folder, "panda") for key, detect in detectors.items()
            }
            if folder == folders["osd"]:
                jobs[BOTH_TOOLS] = partial(seconds, detectors["now"], folder, BOTH_TOOLS)
            return in_turns(jobs, run.count(240, 80, 2))

    figures: dict[str, Figures] = {version: {} for version in trees}
    for row, folder in folders.items():
        timed = dict(_when_quiet(run, f"{part}-{row}", partial(measure, folder)))
        if both := timed.pop(BOTH_TOOLS, None):
            figures["now"][f"{row}, both tools"] = resampled(both, lambda t: median_and_slow(t)[0])
        for version, times in timed.items():
            figures[version][f"{row}, median"] = resampled(times, lambda t: median_and_slow(t)[0])
            figures[version][f"{row}, slow"] = resampled(times, lambda t: median_and_slow(t)[1])
    return figures


def measure_pace(run: Run, part: str) -> dict[str, Figures]:
    """Return the share of a camera's frames that the node answers, and how soon."""
    if not find_spec("rclpy"):
        raise UnavailableError("ROS is not installed")
    folder, trees, turns = run.folder(FOLDERS["osd"]), run.trees(), range(run.count(5, 3, 2))

    def turn() -> dict[str, Any]:
        return {
            version: _pace(tree, folder, run.count(10, 5, 1)) for version, tree in trees.items()
        }

    runs = [_when_quiet(run, f"{part}-{index}", turn) for index in turns]
    figures: dict[str, Figures] = {version: {} for version in trees}
    for version, own in figures.items():
        for row in runs[0][version]:
            answered, latencies, prompt = zip(*(each[version][row] for each in runs), strict=True)
            own[f"{row}, answered"], own[f"{row}, latency"] = mean(answered, 1), mean(latencies)
            own[f"{row}, prompt"] = mean(prompt, 1)
    return figures


def _pace(tree: Path, folder: Path, seconds: float) -> dict[str, Sequence[float]]:
    """Return for each motion the share answered, the median latency, and the share in time."""
    from grasp_perception.ros.playback import fake_camera as fake

    shown, rows = sample_frames(folder), dict[str, Sequence[float]]()
    videos = {
        row: [[*map(fake.encode_frame, video(frame, motion))] for frame in shown]
        for row, motion in MOTIONS_PX.items()
    }
    videos[CHANGING] = [[*chain(*zip(*videos["at rest"], strict=True))]]
    with ExitStack() as stack:
        # `python -m` then finds the package in its working directory first.
        with mock.patch.dict(os.environ, PYTHONSAFEPATH=""):
            node = stack.enter_context(fake.detector_process(cwd=tree))
        camera = stack.enter_context(closing(fake.FakeCamera(node, videos["at rest"][0][0])))
        for row, each in videos.items():
            latencies, sent = camera.play(each, RATE_HZ, seconds)
            median = median_and_slow(latencies or [seconds])[0]
            prompt = sum(latency <= MAX_LATENCY_S for latency in latencies)
            rows[row] = len(latencies) / sent, median, prompt / sent
    return rows


def _when_quiet(run: Run, name: str, measure: Callable[[], Any]) -> Any:
    """Return a saved timing, or make it, if no other program runs before or after it."""

    def checked() -> Any:
        require_quiet()
        result = measure()
        require_quiet()
        return result

    store = run.store("speed", "detector")
    return store.once(
        f"{name}-{run.size}-{run.release}", measure if run.size == "tiny" else checked
    )


def require_quiet() -> None:
    """Raise `UnavailableError` unless the machine is idle for one of the next 20 seconds."""

    def busy_seconds() -> float:
        user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
        return (user + nice + system) / os.sysconf("SC_CLK_TCK")

    for _ in range(20):
        before = busy_seconds()
        time.sleep(1)
        if busy_seconds() - before <= MAX_OTHER_LOAD:
            return
    raise UnavailableError("other programs were running, which would spoil the times")
