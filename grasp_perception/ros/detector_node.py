"""The detector node: camera topics in, ranked grasp poses out."""

import sys
import threading
import time
import traceback

import numpy as np
from pydantic import Field
from rclpy.node import Node

from ..errors import GraspError
from ..gripper import PANDA, load_gripper
from ..pipeline import GraspPipeline, trace
from ..report import why_none
from ..settings import BaseSettings, Settings
from ..stopwatch import Stopwatch
from .detection import Callers, Detection
from .health import Health
from .inputs import Capture, Inputs
from .outputs import Outputs
from .parameters import declare
from .running import run


class InputSettings(BaseSettings):
    max_stamp_gap: float = Field(
        default=0.05, ge=0, description="The most seconds between the stamps of color and depth."
    )


class DetectorNode(Node):
    """Receives on the executor's thread and detects on its own, so old frames never queue."""

    def __init__(self) -> None:
        super().__init__("grasp_detector")
        settings, inputs = declare(self, Settings), declare(self, InputSettings)
        self._pipeline = GraspPipeline(**settings.model_dump())
        self._gripper = load_gripper(settings.gripper, settings.max_width)
        self._outputs = Outputs(self, self._gripper or PANDA)
        self._callers = Callers()
        self._inputs = Inputs(self, inputs.max_stamp_gap)
        self._health = Health(self, self._pipeline.device, self._inputs.trouble)
        self._worker = threading.Thread(target=self._work, name="detection")
        self._worker.start()
        weights = settings.weights or f"the shipped {settings.detector or 'resnet'} weights"
        self.get_logger().info(f"ready: running {weights} on device {self._pipeline.device}")

    def next_detection(self, timeout: float) -> Detection | None:
        """Wait for the answer to a frame taken after this call. None after `timeout` seconds.

        It blocks, so a callback that calls it needs a callback group of its own.
        """
        return self._callers.wait(timeout)

    def destroy_node(self) -> None:
        self._inputs.close()
        self._worker.join()
        super().destroy_node()

    def _work(self) -> None:
        while capture := self._inputs.take():
            try:
                self._answer(capture)
            except GraspError as error:
                self._health.skipped(str(error))
            except Exception:  # a fault of ours must not leave a live node that never answers
                self._health.skipped(f"this is a bug, please report it:\n{traceback.format_exc()}")

    def _answer(self, capture: Capture) -> None:
        scene, grasps = trace(self._pipeline, capture.frame(), Stopwatch())
        latency = time.monotonic() - capture.arrival
        self._outputs.publish(scene, grasps, capture.header())
        detection = Detection(capture.header(), grasps, scene, np.eye(4), self._gripper)
        self._callers.answer(capture.arrival, detection)
        summary = f"grasps: {len(grasps)}" if grasps else why_none(scene, grasps)
        self._health.answered(summary, latency)


def main() -> int:
    return run(DetectorNode)


if __name__ == "__main__":
    sys.exit(main())
