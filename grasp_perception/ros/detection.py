"""One frame's answer, and the callers who wait for the next."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

from std_msgs.msg import Header

from ..arrays import Array
from ..geometry.scene import Scene
from ..grasp import Grasp
from ..gripper import Gripper


@dataclass(frozen=True, eq=False)
class Detection:
    header: Header  # the stamp and the frame in which the grasps are published
    grasps: Sequence[Grasp]  # best first, with poses in that frame
    scene: Scene  # in the camera's coordinates
    from_camera: Array  # (4, 4): from those to the header's frame
    gripper: Gripper | None


class Callers:
    """Threads that wait for the detection of a frame that came after their call."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._newest: tuple[float, Detection] | None = None

    def wait(self, timeout: float) -> Detection | None:
        called = time.monotonic()
        with self._changed:
            fresh = self._changed.wait_for(
                lambda: self._newest and self._newest[0] > called, timeout
            )
            return self._newest[1] if fresh and self._newest else None

    def answer(self, arrival: float, detection: Detection) -> None:
        with self._changed:
            self._newest = arrival, detection
            self._changed.notify_all()
