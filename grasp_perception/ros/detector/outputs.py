"""The detector's output topics."""

import threading
from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import PoseArray, PoseStamped, PoseWithCovariance, Vector3
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from ...data.messages import Message
from ...display.explanation import draw_explanation
from ...display.overlay import draw_frame, draw_normals, draw_objects, draw_overlay, instance_image
from ...toolset import cups_of
from ...utils.arrays import Array
from ..common.conversions import (
    encode_cloud,
    encode_grasp_details,
    encode_grasp_pose,
    encode_image,
    encode_pose,
)
from ..common.runtime import create_plain_publisher, has_messages
from .detection import FrameResult
from .markers import MARKER_LIFETIME_S, encode_markers, encode_object_markers

# A topic's type, and what makes its message from a result and the camera's header.
_Topic = tuple[type, Callable[[FrameResult, Header], Message]]


class GraspPublishers:
    """What a robot acts on: `~/grasps`, `~/best_grasp`, `~/grasp_details` and `~/objects`."""

    def __init__(self, node: Node) -> None:
        self._grasps = create_plain_publisher(node, PoseArray, "~/grasps", 10)
        self._best = create_plain_publisher(node, PoseStamped, "~/best_grasp", 10)
        self._details = create_plain_publisher(node, PointCloud2, "~/grasp_details", 10)
        self.topics = [each.topic_name for each in (self._grasps, self._best, self._details)]
        self._objects = None
        if has_messages(node, "vision_msgs", "~/objects"):
            from vision_msgs.msg import Detection3DArray

            self._objects = create_plain_publisher(node, Detection3DArray, "~/objects", 10)

    def publish(self, detection: FrameResult) -> PoseStamped | None:
        """Publish the grasps with their lasting ids. Return the best pose, or None."""
        header, poses = detection.header, [encode_grasp_pose(grasp) for grasp in detection.grasps]
        self._grasps.publish(PoseArray(header=header, poses=poses))
        best = PoseStamped(header=header, pose=poses[0]) if poses else None
        if best:
            self._best.publish(best)
        by_id = dict(zip(detection.grasp_ids, detection.grasps, strict=True))
        self._details.publish(encode_grasp_details(by_id, header, list(detection.tools)))
        if self._objects and self._objects.get_subscription_count():
            self._objects.publish(_encode_objects(detection))
        return best


def _encode_objects(result: FrameResult) -> Message:
    """Return the objects as a vision_msgs/Detection3DArray. One with no name has an empty class."""
    from vision_msgs import msg

    detections = []
    for each in result.found.objects:
        pose, (x, y, z) = encode_pose(result.box_of(each).pose), map(float, each.size)
        hypothesis = msg.ObjectHypothesis()
        if name := result.classes.named.get(each.id):
            hypothesis.class_id, hypothesis.score = name.name, name.score
        placed = PoseWithCovariance(pose=pose)
        detections.append(
            msg.Detection3D(
                header=result.header,
                id=str(each.id),
                bbox=msg.BoundingBox3D(center=pose, size=Vector3(x=x, y=y, z=z)),
                results=[msg.ObjectHypothesisWithPose(hypothesis=hypothesis, pose=placed)],
            )
        )
    return msg.Detection3DArray(header=result.header, detections=detections)


def _overlay(result: FrameResult) -> Array:
    picture = draw_frame(result.frame).copy()
    draw_objects(picture, result.found.objects)
    return draw_overlay(picture, result.grasps, cups_of(result.tools))


def _cloud(result: FrameResult, camera: Header) -> PointCloud2:
    if scene := result.found.scene:
        view = scene.visibility
        return encode_cloud(view.points.transpose(1, 2, 0), view.color, camera)
    return encode_cloud(np.zeros((1, 0, 3)), np.zeros((1, 0, 3), np.uint8), camera)


def _picture(draw: Callable[[FrameResult], Array], encoding: str = "rgb8") -> _Topic:
    return Image, lambda result, camera: encode_image(draw(result), encoding, camera)


_DRAWN: dict[str, _Topic] = {
    "markers": (MarkerArray, lambda r, _: encode_markers(r.grasps, r.tools, r.header)),
    "object_markers": (MarkerArray, lambda r, _: encode_object_markers(r)),
    "instances": _picture(lambda r: instance_image(r.frame, r.found), "16UC1"),
    "overlay": _picture(_overlay),
    "cloud": (PointCloud2, _cloud),
    "normals": _picture(lambda r: draw_normals(r.frame)),
    "explanation": _picture(lambda r: draw_explanation(r.frame, r.found)),
}


class VisualizationPublishers:
    """The topics with markers, images and clouds, most of which are for RViz.

    Each is drawn only while it has a subscriber, on a thread that detection never waits for.
    `on_exception` is called from the handler of any error on that thread.
    """

    def __init__(self, node: Node, on_exception: Callable[[], None]) -> None:
        self._publishers = {
            name: create_plain_publisher(node, kind, f"~/{name}", 1)
            for name, (kind, _) in _DRAWN.items()
        }
        self._on_exception = on_exception
        self._changed = threading.Condition()
        self._pending: tuple[FrameResult, Header] | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._run_worker, name="display", daemon=True)
        self._thread.start()

    def show(self, detection: FrameResult, image_header: Header) -> None:
        """Queue a result for drawing, in place of any result that is still waiting."""
        with self._changed:
            self._pending = detection, image_header
            self._changed.notify()

    def close(self) -> None:
        """Stop the drawing thread, and wait for it to end."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run_worker(self) -> None:
        """Draw the queued results, and delete the markers when no new result comes in time."""
        shown: Header | None = None
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._closed or self._pending, shown and MARKER_LIFETIME_S
                )
                if self._closed:
                    return
                job, self._pending = self._pending, None
            try:
                if job:
                    self._publish(*job)
                elif shown:  # RViz counts a lifetime on its own clock, which stops with a bag
                    for name in ("markers", "object_markers"):
                        self._publishers[name].publish(encode_markers([], {}, shown))
            except Exception:
                self._on_exception()
            shown = job[0].header if job and (job[0].grasps or job[0].found.objects) else None

    def _publish(self, detection: FrameResult, image_header: Header) -> None:
        """Draw all messages before any is sent, so that a viewer's displays change together."""
        drawn = [
            (publisher, _DRAWN[name][1](detection, image_header))
            for name, publisher in self._publishers.items()
            if publisher.get_subscription_count()
        ]
        for publisher, message in drawn:
            publisher.publish(message)
