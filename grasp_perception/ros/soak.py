"""A long run of the detector over DDS, with broken frames and a camera that restarts midway."""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import cycle
from os import getpid
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import rclpy
import tyro
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tqdm import trange
from visualization_msgs.msg import MarkerArray

from ..camera import Camera
from ..data.folder import depth_millimetres
from ..data.messages.presets import CameraSettings
from ..frame import Frame
from ..simulation.scenes import demo_frame
from .camera_info import encode_camera
from .images import encode_image

NAMESPACE = f"/soak{getpid()}"
PATIENCE = 30.0  # seconds before a frame counts as lost
MOST_GROWTH = 0.05
STEP = 24  # pixels that the view shifts, so that grasps are both held and planned anew
FAULTS: list[tuple[str, dict[str, object]]] = [
    ("color", {"encoding": "cmyk"}),
    ("depth", {"data": b"cut short"}),
    ("info", {"k": [0.0] * 9}),
    ("color", {"width": 100_000, "height": 100_000}),
    ("depth", {"is_bigendian": 1, "encoding": "32FC1"}),
    ("info", {"d": [float("nan")] * 5}),
]


class StandIn:
    """A camera and a listener, with a DDS participant of their own as a driver has."""

    def __init__(self) -> None:
        self._context = rclpy.Context()
        rclpy.init(context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._node = node = rclpy.create_node("camera", namespace=NAMESPACE, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        usual = CameraSettings()
        self._publishers = {
            "info": node.create_publisher(CameraInfo, usual.camera_info_topic, 2),
            "color": node.create_publisher(Image, usual.color_topic, 2),
            "depth": node.create_publisher(Image, usual.depth_topic, 2),
        }
        self._second = 0
        self._answer = PoseArray()
        self.health: dict[str, str] = {}
        node.create_subscription(PoseArray, "grasp_detector/grasps", self._on_answer, 10)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_health, 10)
        node.create_subscription(Image, "grasp_detector/overlay", lambda _: None, 1)
        node.create_subscription(MarkerArray, "grasp_detector/markers", lambda _: None, 1)
        publishers = self._publishers.values()
        if not self.until(lambda: all(each.get_subscription_count() for each in publishers), 120):
            sys.exit("error: the detector did not start. Its own message is above.")
        self.until(lambda: False, 2)  # for the detector to discover this side too

    def send(self, frame: Frame, fault: tuple[str, dict[str, object]] | None = None) -> None:
        assert frame.camera and frame.depth is not None
        self._second += 1
        header = Header(stamp=Time(sec=self._second), frame_id="camera")
        parts = {
            "info": encode_camera(frame.camera, header),
            "color": encode_image(frame.color, "rgb8", header),
            "depth": encode_image(depth_millimetres(frame.depth), "16UC1", header),
        }
        if fault:
            for field, value in fault[1].items():
                setattr(parts[fault[0]], field, value)
        for name, message in parts.items():
            self._publishers[name].publish(message)

    def has_grasps(self) -> bool:
        """For the last frame sent."""
        answered = self.until(lambda: self._answer.header.stamp.sec == self._second)
        return answered and bool(self._answer.poses)

    def until(self, condition: Callable[[], object], timeout: float = PATIENCE) -> bool:
        deadline = time.monotonic() + timeout
        while not condition() and time.monotonic() < deadline:
            self._executor.spin_once(timeout_sec=min(timeout, 0.1))
        return bool(condition())

    def close(self) -> None:
        self._node.destroy_node()
        rclpy.try_shutdown(context=self._context)

    def _on_answer(self, answer: PoseArray) -> None:
        self._answer = answer

    def _on_health(self, report: DiagnosticArray) -> None:
        for status in report.status:
            if status.name == f"{NAMESPACE[1:]}/grasp_detector":
                self.health = {value.key: value.value for value in status.values}


def _views(width: int) -> list[Frame]:
    """Windows on the rendered scene, which is shown at 320x240 unless they are wider."""
    whole = demo_frame()
    assert whole.depth is not None and whole.camera
    size = (320, 240) if width <= 320 else (640, 480)
    color = cv2.resize(whole.color, size, interpolation=cv2.INTER_AREA)
    small, height = Frame(color, whole.depth, whole.camera), width * 3 // 4
    assert small.depth is not None and small.camera
    lens, views = small.camera, []
    for shift in (0, STEP // 2, STEP):
        left, top = min((size[0] - width) // 2 + shift, size[0] - width), (size[1] - height) // 2
        window = np.s_[top : top + height, left : left + width]
        camera = Camera(width, height, lens.fx, lens.fy, lens.cx - left, lens.cy - top)
        views += [Frame(color[window], small.depth[window], camera)] * 4
    return views


def _megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) / 1024


def main(frames: int = 10_000, width: int = 160) -> int:
    """Send frames one at a time, every tenth broken. The status is 1 if the detector fails.

    Args:
        frames: How many to send.
        width: Their width in pixels, from 96 to 640.
    """
    views, faults = cycle(_views(min(max(width, 96), 640))), cycle(FAULTS)
    command = "-m", "grasp_perception.ros.detector_node", "--ros-args", "-r", f"__ns:={NAMESPACE}"
    detector = subprocess.Popen([sys.executable, *command])
    good = answered = 0
    memory = []
    try:
        camera = StandIn()
        for number in trange(frames, mininterval=5):
            if number == frames // 2:
                camera.close()
                time.sleep(5)
                camera = StandIn()
            if number % 10 == 5:
                camera.send(next(views), next(faults))
                camera.until(lambda: False, 0.1)  # or the next frame would replace it unseen
            else:
                camera.send(next(views))
                good, answered = good + 1, answered + camera.has_grasps()
            memory.append(_megabytes(detector.pid))
        camera.until(lambda: False, 2.5)
        refused = int(camera.health["frames_skipped"])
        camera.close()
    finally:
        detector.terminate()
        detector.wait()
    part = max(1, frames // 50)
    early, late = median(memory[part : 2 * part] or memory), median(memory[-part:])
    print(f"good frames answered with grasps: {answered} of {good}")
    print(f"broken frames refused: {refused} of {frames - good}")
    growth = late / early - 1
    print(f"memory: {early:.1f} MB after warming up, {late:.1f} MB at the end ({growth:+.1%})")
    return int(answered < good or growth >= MOST_GROWTH or bool(detector.returncode))


if __name__ == "__main__":
    sys.exit(tyro.cli(main))
