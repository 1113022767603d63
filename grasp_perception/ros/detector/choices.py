"""The topics that choose and name objects: `~/target` and `~/detections`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from geometry_msgs.msg import PointStamped
from rclpy.node import Node

from ...data.messages import Message
from ...errors import GraspError
from ...geometry.transforms import transform_points
from ...scene.choice import Choice, object_at_point
from ...session.classes import ClassBox
from ...utils.arrays import Array
from ..common.runtime import has_messages
from .inputs import CameraInputs, ReceivedFrame
from .subscription import AdaptiveSubscription

REMEDY = "Choose again, or publish an empty message on the detector's ~/target to choose nothing."


@dataclass(eq=False)
class Target:
    """A point that a user chose. Once an object is found there, it stands for that object."""

    frame: str  # empty for the frame of the node's poses
    point: Array
    seen: ReceivedFrame | None  # the frame that it was chosen in, until that has been processed
    object_id: int | None = None
    # Of the newest frame: the 4x4 transform from a TF frame to the optical frame, and the object
    # whose hand is drawn at a point, since a click in RViz may land on that.
    to_camera: Callable[[str], Array] = lambda _: np.eye(4)
    object_of_hand: Callable[[Array], int | None] = lambda _: None

    def __call__(self, choice: Choice) -> Choice:
        """Return the choice of its object, as a `Selector` does."""
        if self.object_id is None:
            point = transform_points(self.to_camera(self.frame), self.point)
            self.object_id = object_at_point(point, choice.objects) or self.object_of_hand(point)
        if self.object_id is None:
            raise GraspError(f"No object is at the target point. {REMEDY}")
        if self.object_id not in choice.scene.instances.ids:
            raise GraspError(f"The chosen object {self.object_id} is not in view. {REMEDY}")
        return choice.among([self.object_id])


class ChoiceInputs:
    """The newest `target` and the newest `boxes`. `on_change` is called after each message."""

    def __init__(self, node: Node, camera: CameraInputs, on_change: Callable[[], None]) -> None:
        self.target: Target | None = None
        self.boxes: Sequence[ClassBox] = ()
        self._camera, self._on_change = camera, on_change
        target = AdaptiveSubscription(node, PointStamped, "~/target", self._on_target)
        camera.subscriptions.append(target)
        if has_messages(node, "vision_msgs", "~/detections"):
            from vision_msgs.msg import Detection2DArray as Boxes

            boxes = AdaptiveSubscription(node, Boxes, "~/detections", self._on_boxes, latched=True)
            camera.subscriptions.append(boxes)

    def _on_target(self, message: PointStamped) -> None:
        frame, p = message.header.frame_id.lstrip("/"), message.point
        point = np.array([p.x, p.y, p.z])
        point[~np.isfinite(point)] = np.nan  # no object is there
        self.target = Target(frame, point, self._camera.newest()) if frame or point.any() else None
        self._on_change()

    def _on_boxes(self, message: Message) -> None:
        boxes = [decode_detection(each) for each in message.detections if each.results]
        self.boxes = [box for box in boxes if all(map(math.isfinite, box.bounds))]
        self._on_change()


def decode_detection(detection: Message) -> ClassBox:
    """Return a vision_msgs/Detection2D's likeliest class, and the upright box around its own."""
    best = max((each.hypothesis for each in detection.results), key=lambda each: each.score)
    box, center = detection.bbox, detection.bbox.center.position
    angle = box.center.theta if math.isfinite(box.center.theta) else 0.0
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    du, dv = (cos * box.size_x + sin * box.size_y) / 2, (sin * box.size_x + cos * box.size_y) / 2
    bounds = center.x - du, center.y - dv, center.x + du, center.y + dv
    return ClassBox(best.class_id, best.score, bounds)
