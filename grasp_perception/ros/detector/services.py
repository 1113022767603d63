"""The detector node's services: `~/detect`, `~/save_frame`, `~/plan_grasps`, `~/find_objects`."""

import json
from collections.abc import Callable
from dataclasses import asdict
from importlib.util import find_spec

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from std_srvs.srv import Trigger

from ...data.messages import stamp_seconds
from ...errors import GraspError
from .detection import DetectionSource


def create_trigger_services(node: Node, source: DetectionSource, timeout: float) -> None:
    """Create `~/detect`, which replies with the next frame's grasps as JSON, and `~/save_frame`.

    `~/detect` waits up to `timeout` seconds for a frame.
    """

    def detect() -> str:
        result = source.next_detection(timeout)
        if result is None:
            raise GraspError(f"no answer in {timeout:g} s: {source.state()}")
        grasps = [asdict(grasp) for grasp in result.grasps]
        header = {"frame_id": result.header.frame_id, "stamp": stamp_seconds(result)}
        return json.dumps(header | {"grasps": grasps, "reason": result.found.reason})

    _create_trigger(node, "detect", detect)
    _create_trigger(node, "save_frame", lambda: str(source.save_frame()))


def _create_trigger(node: Node, name: str, handler: Callable[[], str]) -> None:
    """Create a Trigger service that replies with the text from `handler`, which may block."""

    def answer(_: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
        return Trigger.Response(success=True, message=handler())  # the executor reports errors

    node.create_service(Trigger, f"~/{name}", answer, callback_group=ReentrantCallbackGroup())


def create_plan_grasps_service(node: Node, source: DetectionSource) -> None:
    """Create `~/plan_grasps` if moveit_msgs is installed, or else log that it is off."""
    if find_spec("moveit_msgs") is None:
        node.get_logger().info("plan_grasps is off: it needs ros-jazzy-moveit-msgs")
        return
    from .grasp_service import PlanGraspsService

    PlanGraspsService(node, source)


def create_find_objects_action(node: Node, source: DetectionSource) -> None:
    """Create `~/find_objects` if grasping_msgs is installed, or else log that it is off."""
    if find_spec("grasping_msgs") is None:
        node.get_logger().info("find_objects is off: it needs ros-jazzy-grasping-msgs")
        return
    from .find_objects import FindObjectsAction

    FindObjectsAction(node, source)
