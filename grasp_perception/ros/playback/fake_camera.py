"""A detector in its own process, and a fake camera that feeds it and records its answers."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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

NAMESPACE = f"/measured{os.getpid()}"
ANSWER_TIMEOUT_S = 30.0  # after this, a frame counts as lost

FrameMessages = Mapping[str, Any]  # "info", "color" and "depth"


@contextmanager
def detector_process(
    parameters: Sequence[str] = (), cwd: Path | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a detector node in a subprocess during the block. `parameters` are name:=value."""
    command = "-m", "grasp_perception.ros.detector_node", "--ros-args", "-r", f"__ns:={NAMESPACE}"
    flags = (part for parameter in parameters for part in ("-p", parameter))
    with subprocess.Popen([sys.executable, *command, *flags], cwd=cwd) as detector:
        try:
            yield detector
        finally:
            detector.terminate()
            detector.wait()


def encode_frame(frame: Frame) -> FrameMessages:
    """Return a frame's CameraInfo, color and depth messages, with zero stamps."""
    assert frame.camera and frame.depth is not None
    header = Header(frame_id="camera")
    return {
        "info": encode_camera_info(frame.camera, header),
        "color": encode_image(frame.color, "rgb8", header),
        "depth": encode_image(depth_to_millimeters(frame.depth), "16UC1", header),
    }


class FakeCamera:
    """A node with a DDS participant of its own, as a driver has. A frame's stamp is its number."""

    def __init__(
        self, detector: subprocess.Popen[bytes], frame: FrameMessages, viewer: bool = False
    ) -> None:
        """Send `frame` until the detector answers. A `viewer` also listens as RViz would."""
        self._context, self._process = rclpy.Context(), Path(f"/proc/{detector.pid}")
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._node = node = rclpy.create_node("camera", namespace=NAMESPACE, context=self._context)
        self._executor, defaults = SingleThreadedExecutor(context=self._context), CameraSettings()
        self._executor.add_node(node)
        self._publishers = {
            "info": node.create_publisher(CameraInfo, defaults.camera_info_topic, 2),
            "color": node.create_publisher(Image, defaults.color_topic, 2),
            "depth": node.create_publisher(Image, defaults.depth_topic, 2),
        }
        self._number = self.skipped = 0  # frames sent, and frames that the detector refused
        self._answers: dict[int, tuple[float, int]] = {}  # frame number: time, count of grasps
        node.create_subscription(PoseArray, "grasp_detector/grasps", self._on_answer, 10)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        if viewer:
            node.create_subscription(Image, "grasp_detector/overlay", lambda _: None, 1)
            node.create_subscription(MarkerArray, "grasp_detector/markers", lambda _: None, 1)
        deadline = time.monotonic() + 4 * ANSWER_TIMEOUT_S
        while not self.wait(0.05, lambda: self._answers):
            if detector.poll() is not None or time.monotonic() > deadline:
                self.close()
                raise GraspError("the detector did not answer. Its own message is above.")
            if all(each.get_subscription_count() for each in self._publishers.values()):
                self.send(frame)

    def send(self, frame: FrameMessages) -> int:
        """Publish a frame, and return its number."""
        self._number += 1
        for name, message in frame.items():
            message.header.stamp = Time(sec=self._number)
            self._publishers[name].publish(message)
        return self._number

    def play(
        self, videos: Sequence[Sequence[FrameMessages]], rate: float, seconds: float
    ) -> tuple[list[float], int]:
        """Show each video for a second in turn. Return the answers' latencies, and frames sent."""
        start, sent = time.monotonic() + 1, {}  # the detector first finishes earlier frames
        for index in range(max(1, round(rate * seconds))):
            self.wait(max(start + index / rate - time.monotonic(), 1e-4))
            now, video = time.monotonic(), videos[int(index / rate) % len(videos)]
            sent[self.send(video[index % len(video)])] = now
        self.wait(1)
        return [self._answers[n][0] - sent[n] for n in sent if n in self._answers], len(sent)

    def has_grasps(self, number: int) -> bool:
        """Wait for the answer to frame `number`, and return whether it holds a grasp."""
        answered = self.wait(ANSWER_TIMEOUT_S, lambda: number in self._answers)
        return answered and self._answers[number][1] > 0

    def wait(self, seconds: float, until: Callable[[], object] = bool) -> bool:
        """Receive messages for `seconds` or `until` a condition holds, and return if it does."""
        deadline = time.monotonic() + seconds
        while not until() and (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=min(left, 0.1))
        return bool(until())

    def detector_memory_mb(self, field: str) -> float:
        """Return a memory field of the detector's /proc/<pid>/status."""
        status = (self._process / "status").read_text()
        return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6

    def detector_cpu_seconds(self) -> float:
        """Return the user and system CPU time that the detector has used."""
        fields = (self._process / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def close(self) -> None:
        """Destroy the node and its DDS participant."""
        self._node.destroy_node()
        rclpy.try_shutdown(context=self._context)

    def _on_answer(self, answer: PoseArray) -> None:
        self._answers[answer.header.stamp.sec] = time.monotonic(), len(answer.poses)

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        for status in report.status:
            if status.name == f"{NAMESPACE[1:]}/grasp_detector":
                self.skipped = int({v.key: v.value for v in status.values}.get("frames_skipped", 0))
