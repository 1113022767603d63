"""A detector in its own process, and a fake camera that feeds it and records its answers."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import getpid
from pathlib import Path
from typing import Any

import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from ...data.folder import depth_to_millimeters
from ...data.messages.presets import CameraSettings
from ...errors import GraspError
from ...frame import Frame
from ..common.conversions import encode_camera_info, encode_image

NAMESPACE = f"/measured{getpid()}"
ANSWER_TIMEOUT_S = 30.0  # after this, a frame counts as lost

FrameMessages = Mapping[str, Any]  # "info", "color" and "depth"


@contextmanager
def detector_process(parameters: Sequence[str] = ()) -> Iterator[subprocess.Popen[bytes]]:
    """Run a detector node in a subprocess during the block. `parameters` are name:=value."""
    command = "-m", "grasp_perception.ros.detector_node", "--ros-args", "-r", f"__ns:={NAMESPACE}"
    flags = (part for parameter in parameters for part in ("-p", parameter))
    with subprocess.Popen([sys.executable, *command, *flags]) as detector:
        try:
            yield detector
        finally:
            detector.terminate()
            detector.wait()


def process_memory_mb(pid: int, field: str = "VmRSS") -> float:
    """Return a memory field of /proc/<pid>/status in MB, by default the resident size."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


def encode_frame(frame: Frame) -> FrameMessages:
    """Return a frame's CameraInfo, color and depth messages, with zero stamps."""
    if frame.camera is None or frame.depth is None:
        raise GraspError(f"{frame.name} has no depth. Add {frame.name}d.png.")
    header = Header(frame_id="camera")
    return {
        "info": encode_camera_info(frame.camera, header),
        "color": encode_image(frame.color, "rgb8", header),
        "depth": encode_image(depth_to_millimeters(frame.depth), "16UC1", header),
    }


class FakeCamera:
    """A node that publishes frames to the detector, and records its answers and diagnostics.

    It has a DDS participant of its own, as a real driver has. A frame's stamp is its number.
    """

    def __init__(self, viewer: bool) -> None:
        """With `viewer`, also subscribe to the overlay and the markers, as RViz would."""
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._node = node = rclpy.create_node("camera", namespace=NAMESPACE, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        defaults = CameraSettings()
        self._publishers = {
            "info": node.create_publisher(CameraInfo, defaults.camera_info_topic, 2),
            "color": node.create_publisher(Image, defaults.color_topic, 2),
            "depth": node.create_publisher(Image, defaults.depth_topic, 2),
        }
        self._number = 0
        self.answers: dict[int, tuple[float, int]] = {}  # frame number: time, count of grasps
        self.diagnostics: dict[str, str] = {}
        node.create_subscription(PoseArray, "grasp_detector/grasps", self._on_answer, 10)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        if viewer:
            node.create_subscription(Image, "grasp_detector/overlay", lambda _: None, 1)
            node.create_subscription(MarkerArray, "grasp_detector/markers", lambda _: None, 1)

    def wait_for_detector(self, detector: subprocess.Popen[bytes], frame: FrameMessages) -> None:
        """Send `frame` repeatedly until the detector answers."""
        deadline, publishers = time.monotonic() + 4 * ANSWER_TIMEOUT_S, self._publishers.values()
        while not self.answers:
            if detector.poll() is not None or time.monotonic() > deadline:
                raise GraspError("the detector did not answer. Its own message is above.")
            if all(each.get_subscription_count() for each in publishers):
                self.send(frame)
            self.until(lambda: self.answers, 0.05)

    def send(self, frame: FrameMessages) -> int:
        """Publish a frame, and return its number."""
        self._number += 1
        for name, message in frame.items():
            message.header.stamp = Time(sec=self._number)
            self._publishers[name].publish(message)
        return self._number

    def has_grasps(self, number: int) -> bool:
        """Wait for the answer to frame `number`, and return whether it holds a grasp."""
        return self.until(lambda: number in self.answers) and self.answers[number][1] > 0

    def until(self, condition: Callable[[], object], timeout: float = ANSWER_TIMEOUT_S) -> bool:
        """Spin until `condition` holds or `timeout` seconds pass, and return whether it holds."""
        deadline = time.monotonic() + timeout
        while not condition() and (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=min(left, 0.1))
        return bool(condition())

    def wait(self, seconds: float) -> None:
        """Receive messages for `seconds`."""
        self.until(lambda: False, seconds)

    def close(self) -> None:
        """Destroy the node and its DDS participant."""
        self._node.destroy_node()
        rclpy.try_shutdown(context=self._context)

    def _on_answer(self, answer: PoseArray) -> None:
        self.answers[answer.header.stamp.sec] = time.monotonic(), len(answer.poses)

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        for status in report.status:
            if status.name == f"{NAMESPACE[1:]}/grasp_detector":
                self.diagnostics = {value.key: value.value for value in status.values}
