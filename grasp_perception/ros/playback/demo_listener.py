"""The demo: replay and detector as separate processes, and a listener that shows the result."""

import subprocess
import sys
import time
from json import dumps
from pathlib import Path

from sensor_msgs.msg import Image, PointCloud2

from ...data.images import write_png
from ...data.messages.images import decode_color
from ...display.text import format_table
from ...errors import GraspError
from ..common.conversions import decode_grasp_details
from ..common.runtime import LoggingNode
from ..common.signals import block_interrupts

MAX_PRINTED_GRASPS = 8  # for each frame
LAST_ANSWER_WAIT_S = 2.0  # the wait for more answers after the replay ends
PROGRESS_TIMEOUT_S = 60.0  # the demo gives up after this long without an answer


class DemoListener(LoggingNode):
    """The node that runs the demo, prints each frame's grasps and saves the last overlay.

    `frames` is a frame folder or a bag, or None for a rendered scene. `overlay` is a PNG's path.
    """

    def __init__(self, frames: Path | None, overlay: Path) -> None:
        super().__init__("demo")
        self._frames, self._overlay_path = frames, overlay
        self._answer_count = 0
        self._last_overlay: Image | None = None
        self._last_progress = time.monotonic()
        self._topics = "grasp_detector/grasp_details", "grasp_detector/overlay"
        self.create_subscription(PointCloud2, self._topics[0], self._on_grasps, 10)
        self.create_subscription(Image, self._topics[1], self._on_overlay, 2)
        self._detector = self._launch("detector_node", silence_timeout=PROGRESS_TIMEOUT_S)
        self._replay: subprocess.Popen[bytes] | None = None

    def finished(self) -> bool:
        """Advance the demo, and return whether it is over.

        It starts the replay once the detector is up, and saves the overlay after the last answer.
        """
        idle_s = time.monotonic() - self._last_progress
        if self._detector.poll() is not None or (self._replay and self._replay.poll()):
            raise GraspError("a node stopped. Its own message is above.")
        if idle_s > PROGRESS_TIMEOUT_S:
            raise GraspError(
                "no answer arrived. Check the messages above, and that DDS can use loopback."
            )
        if self._replay is None:
            if all(self.count_publishers(topic) for topic in self._topics):
                folder = {"frames": str(self._frames)} if self._frames else {}
                self._replay = self._launch("replay_node", loop=False, rate=4, **folder)
            return False
        playing = self._replay.returncode is None
        if playing or self._last_overlay is None or idle_s < LAST_ANSWER_WAIT_S:
            return False
        write_png(self._overlay_path, decode_color(self._last_overlay))
        print(f"The last frame's overlay is in {self._overlay_path}")
        return True

    def _launch(self, node: str, **parameters: object) -> subprocess.Popen[bytes]:
        """Start one of the package's nodes in a process that ends with this node."""
        command = [sys.executable, "-m", f"grasp_perception.ros.{node}", "--ros-args"]
        for name, value in parameters.items():
            command += "-p", f"{name}:={dumps(value, ensure_ascii=False)}"
        with block_interrupts():
            process = subprocess.Popen(command)
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.terminate)
        return process

    def _on_grasps(self, cloud: PointCloud2) -> None:
        self._answer_count, self._last_progress = self._answer_count + 1, time.monotonic()
        grasps = decode_grasp_details(cloud)
        shown = grasps[:MAX_PRINTED_GRASPS]
        summary = f"the best {len(shown)} of {len(grasps)} grasps in {cloud.header.frame_id}"
        answer = f"{summary}\n{format_table(shown)}" if grasps else "no grasp"
        print(f"answer {self._answer_count}: {answer}\n", flush=True)

    def _on_overlay(self, image: Image) -> None:
        self._last_overlay = image
