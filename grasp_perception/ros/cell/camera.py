"""The cell's camera: its images, its pose in TF, and the true names of the objects in view."""

from contextlib import ExitStack
from typing import Any

import cv2
import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from ...data.folder import depth_to_millimeters
from ...simulation.faults import ExactImage
from ...simulation.physics.cell.cell import Cell
from ...simulation.physics.rendering import Renderer
from ...simulation.sensor import simulate_depth
from ..common.conversions import encode_camera_info, encode_image
from ..common.runtime import create_plain_publisher
from ..common.tf import publish_static
from ..playback.replay import CAMERA_INFO_TOPIC, COLOR_TOPIC, DEPTH_TOPIC, OPTICAL_FRAME

WORLD_FRAME = "world"  # MoveIt's demo robots hang from this frame


class CellCamera:
    """Publishes a cell's frames on the detector's default topics. It renders only after a change.

    It also stands in for an object detector, and gives each object the name of its shape.
    """

    _renderer: Renderer
    _steps: int  # the cell's, when it was last rendered

    def __init__(self, node: Node, cell: Cell) -> None:
        self._node, self._cleanup = node, ExitStack()
        self._open(cell)
        topics = (
            (Detection2DArray, "grasp_detector/detections"),
            (CameraInfo, CAMERA_INFO_TOPIC),
            (Image, COLOR_TOPIC),
            (Image, DEPTH_TOPIC),
        )
        self._publishers = [create_plain_publisher(node, *topic, 2) for topic in topics]
        base = cell.robot.base_frame
        pose = np.linalg.inv(cell.scene.base_pose) @ self._renderer.camera_pose(cell.camera)
        anchor = [] if base == WORLD_FRAME else [(WORLD_FRAME, base, np.eye(4))]
        publish_static(node, [(base, OPTICAL_FRAME, pose), *anchor])

    def publish(self, cell: Cell) -> None:
        """Publish what the camera sees now, if anyone listens."""
        if not any(each.get_subscription_count() for each in self._publishers):
            return
        if cell is not self._cell:
            self._open(cell)
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=OPTICAL_FRAME)
        if cell.steps != self._steps:
            self._steps = cell.steps
            self._exact = self._renderer.render_exact(cell.camera, cell.random)
        messages = _encode(self._exact, cell, header)
        for publisher, message in zip(self._publishers, messages, strict=True):
            publisher.publish(message)

    def close(self) -> None:
        """Free the renderer."""
        self._cleanup.close()

    def _open(self, cell: Cell) -> None:
        self.close()
        self._cell, self._steps = cell, -1
        self._renderer = self._cleanup.enter_context(Renderer(cell.scene))


def _encode(exact: ExactImage, cell: Cell, header: Header) -> list[Any]:
    """Return a view's messages, with new noise: the names, the calibration, color and depth."""
    camera = cell.camera.viewpoint.camera
    depth = simulate_depth(exact.depth, exact.weak, camera.fx, cell.camera.sensor, cell.random)
    names = Detection2DArray(header=header)
    for body in cell.scene.objects:
        left, top, width, height = cv2.boundingRect((exact.bodies == body).view(np.uint8))
        if width:
            result, box = ObjectHypothesisWithPose(), Detection2D(header=header)
            result.hypothesis.class_id, result.hypothesis.score = cell.scene.families[body], 1.0
            box.results, center = [result], box.bbox.center.position
            center.x, center.y = left + (width - 1) / 2, top + (height - 1) / 2
            box.bbox.size_x, box.bbox.size_y = float(width), float(height)
            names.detections.append(box)
    return [
        names,
        encode_camera_info(camera, header),
        encode_image(exact.color, "rgb8", header),
        encode_image(depth_to_millimeters(depth), "16UC1", header),
    ]
