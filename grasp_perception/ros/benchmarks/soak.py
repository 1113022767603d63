"""A long run of the detector over DDS, with broken frames and a camera that restarts midway."""

import time
from itertools import cycle
from statistics import median

import cv2
import numpy as np
from tqdm import trange

from ...camera import Camera
from ...frame import Frame
from ...simulation.scenes import demo_frame
from .fake_camera import (
    FakeCamera,
    FrameMessages,
    detector_process,
    encode_frame,
    process_memory_mb,
)

MAX_MEMORY_GROWTH = 0.05  # as a fraction of the memory after warming up
VIEW_SHIFT_PX = 24  # the view moves, so that grasps are held, followed and planned anew
FAULTS: list[tuple[str, dict[str, object]]] = [
    ("color", {"encoding": "cmyk"}),
    ("depth", {"data": b"cut short"}),
    ("info", {"k": [0.0] * 9}),
    ("color", {"width": 100_000, "height": 100_000}),
    ("depth", {"is_bigendian": 1, "encoding": "32FC1"}),
    ("info", {"d": [float("nan")] * 5}),
]


def _shifted_views(width: int) -> list[Frame]:
    """Return views of the rendered scene that are `width` pixels wide, at three offsets.

    The scene is scaled to 320x240, or to 640x480 for wider views.
    """
    whole = demo_frame()
    assert whole.depth is not None and whole.camera
    size = (320, 240) if width <= 320 else (640, 480)
    color = cv2.resize(whole.color, size, interpolation=cv2.INTER_AREA)
    small, height = Frame(color, whole.depth, whole.camera), width * 3 // 4
    assert small.depth is not None and small.camera
    lens, left, top = small.camera, (size[0] - width) // 2, (size[1] - height) // 2
    camera, views = Camera(width, height, lens.fx, lens.fy, lens.cx - left, lens.cy - top), []
    for shift in (0, VIEW_SHIFT_PX // 2, VIEW_SHIFT_PX):
        window = np.s_[top : top + height, (np.arange(width) + left + shift).clip(max=size[0] - 1)]
        views += [Frame(color[window], small.depth[window], camera)] * 4
    return views


def _corrupt_messages(frame: Frame, part: str, fields: dict[str, object]) -> FrameMessages:
    """Return the frame's messages, with `fields` overwritten in the message named `part`."""
    messages = encode_frame(frame)
    for field, value in fields.items():
        setattr(messages[part], field, value)
    return messages


def main(frames: int = 10_000, width: int = 160) -> int:
    """Send frames one at a time, every tenth broken. The status is 1 if the detector fails.

    Args:
        frames: How many to send.
        width: Their width in pixels, from 96 to 640. 640 is a whole frame.
    """
    views, faults = cycle(_shifted_views(min(max(width, 96), 640))), cycle(FAULTS)
    good = answered = 0
    memory = []
    with detector_process() as detector:

        def connected() -> FakeCamera:
            camera = FakeCamera(viewer=True)
            camera.wait_for_detector(detector, encode_frame(next(views)))
            return camera

        camera = connected()
        for number in trange(frames, mininterval=5):
            if number == frames // 2:
                camera.close()
                time.sleep(5)
                camera = connected()
            if number % 10 == 5:
                camera.send(_corrupt_messages(next(views), *next(faults)))
                camera.wait(0.1)  # or the next frame would replace it unseen
            else:
                good += 1
                answered += camera.has_grasps(camera.send(encode_frame(next(views))))
            memory.append(process_memory_mb(detector.pid))
        camera.wait(2.5)
        refused = int(camera.diagnostics["frames_skipped"])
        camera.close()
    part = max(1, frames // 50)
    early, late = median(memory[part : 2 * part] or memory), median(memory[-part:])
    print(f"good frames answered with grasps: {answered} of {good}")
    print(f"broken frames refused: {refused} of {frames - good}")
    growth = late / early - 1
    print(f"memory: {early:.1f} MB after warming up, {late:.1f} MB at the end ({growth:+.1%})")
    return int(answered < good or growth >= MAX_MEMORY_GROWTH or bool(detector.returncode))
