"""The action `~/find_objects`, which answers as simple_grasping's perception node does."""

from collections.abc import Callable
from threading import Thread

import numpy as np
from grasping_msgs.action import FindGraspableObjects
from grasping_msgs.msg import GraspableObject, Object, ObjectProperty
from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.node import Node
from rclpy.task import Future
from shape_msgs.msg import Plane

from ...errors import GraspError
from ...geometry.transforms import OrientedBox, transform_grasp, transform_points
from ...picking.targets import aligned_support_box
from ...scene.objects import SceneObject
from ...scene.support import SupportPlane
from ..common.conversions import encode_cloud
from ..common.runtime import describe_exception
from ..moveit.conversions import encode_boxes
from .detection import FrameResult
from .grasp_service import encode_grasps

RESULT_LIFETIME_S = 60  # a result holds clouds, so it is not kept for long


class FindObjectsAction:
    """The action's server. Each goal gets the objects, their grasps and the supports of a frame."""

    def __init__(self, node: Node, detect: Callable[[], FrameResult]) -> None:
        self._node, self._detect = node, detect
        ActionServer(
            node,
            FindGraspableObjects,
            "~/find_objects",
            self._execute,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            result_timeout=RESULT_LIFETIME_S,
        )

    async def _execute(self, goal: ServerGoalHandle) -> FindGraspableObjects.Result:
        """Answer a goal. The wait needs a thread, since this runs on the one that gets frames."""
        executor = self._node.executor
        answered = Future(executor=executor)

        def answer() -> None:
            try:
                answered.set_result(self._find(goal.request.plan_grasps))
            except Exception as error:
                answered.set_result(describe_exception(error))
            executor.wake()

        Thread(target=answer, daemon=True).start()
        outcome = await answered
        if goal.is_cancel_requested:
            goal.canceled()
        elif isinstance(outcome, str):  # the result has no field for a reason
            self._node.get_logger().warning(f"find_objects: {outcome}")
            goal.abort()
        else:
            goal.succeed()
            return outcome
        return FindGraspableObjects.Result()

    def _find(self, plan_grasps: bool) -> FindGraspableObjects.Result:
        result = self._detect()
        if not result.tools:
            raise GraspError("gripper none finds no objects. Name a gripper.")
        result = result.search() if result.chosen and plan_grasps else result
        cloud = result.scene and result.scene.cloud
        planes = (cloud.support, *cloud.support.levels) if cloud and cloud.support.observed else ()
        supports = {f"surface{index}": plane for index, plane in enumerate(planes)}
        objects = []
        for each in result.found.objects:
            found = GraspableObject(object=_encode_object(each, result, supports))
            if plan_grasps:
                grasps = [transform_grasp(grasp, result.from_camera) for grasp in each.grasps]
                encoded = encode_grasps(self._node, grasps, result, [found.object.name])
                found.grasps = [message for message, _ in encoded]
            objects.append(found)
        surfaces = [_encode_support(name, plane, result) for name, plane in supports.items()]
        return FindGraspableObjects.Result(objects=objects, support_surfaces=surfaces)


def _encode_object(
    scene_object: SceneObject, result: FrameResult, supports: dict[str, SupportPlane]
) -> Object:
    """Return an object with its box, its points, and the name of the nearest support under it."""
    message = _encode_box(str(scene_object.id), result.box_of(scene_object), result)
    points, colors = transform_points(result.from_camera, scene_object.points), scene_object.colors
    message.point_cluster = encode_cloud(points[None], colors[None], result.header)

    center = np.array(scene_object.center)
    heights = {name: plane.from_camera(center)[2] for name, plane in supports.items()}
    under = (name for name, height in heights.items() if height > 0)
    message.support_surface = min(under, key=heights.__getitem__, default="")

    name = result.classes.named.get(scene_object.id)
    properties = {"class": name.name if name else None, "reason": scene_object.reason}
    message.properties = [
        ObjectProperty(name=key, value=value) for key, value in properties.items() if value
    ]
    return message


def _encode_support(name: str, plane: SupportPlane, result: FrameResult) -> Object:
    """Return a support as a box under its surface, and as a plane whose normal is up."""
    box = aligned_support_box(plane, result.from_camera)
    message, up = _encode_box(name, box, result), box.pose[:3, 2]
    message.surface = Plane(coef=np.r_[up, -up @ box.pose[:3, 3] - box.size[2] / 2])
    return message


def _encode_box(name: str, box: OrientedBox, result: FrameResult) -> Object:
    shape = encode_boxes(name, [box], result.header)
    return Object(
        header=result.header,
        name=name,
        primitives=shape.primitives,
        primitive_poses=shape.primitive_poses,
    )
