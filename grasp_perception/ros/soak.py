"""A long run of the detector over DDS, with broken frames and a camera that restarts midway."""

import sys
import time
from itertools import cycle

import cv2
import tyro
from tqdm import trange

from ..errors import run_with_exit_status
from ..evaluation.speed import median_and_slow, sample_frames, video
from ..frame import Frame
from .playback.fake_camera import FakeCamera, detector_process, encode_frame

MAX_MEMORY_GROWTH = 0.05  # as a fraction of the memory after warming up
FAULTS: list[tuple[str, dict[str, object]]] = [
    ("color", {"encoding": "cmyk"}),
    ("depth", {"data": b"cut short"}),
    ("info", {"k": [0.0] * 9}),
    ("color", {"width": 100_000, "height": 100_000}),
    ("depth", {"is_bigendian": 1, "encoding": "32FC1"}),
    ("info", {"d": [float("nan")] * 5}),
]


def _views(width: int) -> list[Frame]:
    """Return crops of the demo that rest and jump, so that grasps are held and planned anew."""
    (demo,), size = sample_frames(None), (320, 240) if width <= 320 else (640, 480)
    whole = Frame(cv2.resize(demo.color, size, None, 0, 0, cv2.INTER_AREA), demo.depth, demo.camera)
    left, top, views = (size[0] - width) // 2, (size[1] - width * 3 // 4) // 2, []
    window = slice(top, top + width * 3 // 4), slice(left, left + width)
    for each in [*video(whole, -4)][:9:3]:
        assert each.depth is not None and each.camera
        matrix = each.camera.matrix - [[0, 0, left], [0, 0, top], [0, 0, 0]]
        views += [Frame(each.color[window], each.depth[window], matrix)] * 4
    return views


def main(frames: int = 10_000, width: int = 160) -> int:
    """Send frames one at a time, every tenth broken. The status is 1 if the detector fails.

    Args:
        frames: How many to send.
        width: Their width in pixels, from 96 to 640. 640 is a whole frame.
    """
    views, faults = map(encode_frame, cycle(_views(min(max(width, 96), 640)))), cycle(FAULTS)
    answered, memory = [], []
    with detector_process() as detector:
        camera = FakeCamera(detector, next(views), viewer=True)
        for number in trange(frames, mininterval=5):
            if number == frames // 2:
                camera.close()
                time.sleep(5)
                camera = FakeCamera(detector, next(views), viewer=True)
            messages = next(views)
            if number % 10 == 5:
                part, fields = next(faults)
                for field, value in fields.items():
                    setattr(messages[part], field, value)
                camera.send(messages)
                camera.wait(0.1)  # or the next frame would replace it unseen
            else:
                answered.append(camera.has_grasps(camera.send(messages)))
            memory.append(camera.detector_memory_mb("VmRSS"))
        camera.wait(2.5)
        camera.close()
    n = max(1, frames // 50)
    early, late = (median_and_slow(each or memory)[0] for each in (memory[n : 2 * n], memory[-n:]))
    growth = late / early - 1
    print(f"good frames answered with grasps: {sum(answered)} of {len(answered)}")
    print(f"broken frames refused: {camera.skipped} of {frames - len(answered)}")
    print(f"memory: {early:.1f} MB after warming up, {late:.1f} MB at the end ({growth:+.1%})")
    return int(not all(answered) or growth >= MAX_MEMORY_GROWTH or bool(detector.returncode))


if __name__ == "__main__":
    sys.exit(run_with_exit_status(lambda: tyro.cli(main)))
