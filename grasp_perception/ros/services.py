"""The detector's `~/detect` and `~/save_frame`."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING

from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import Trigger

from ..data.messages import seconds
from ..errors import GraspError

if TYPE_CHECKING:
    from .detector_node import DetectorNode


def serve_triggers(node: "DetectorNode", timeout: float) -> None:
    def detect() -> str:
        seen = node.next_detection(timeout)
        if seen is None:
            raise GraspError(f"no answer in {timeout:g} s: {node.state()}")
        grasps = [asdict(grasp) for grasp in seen.grasps]
        return json.dumps(
            {"frame_id": seen.header.frame_id, "stamp": seconds(seen), "grasps": grasps}
        )

    _serve(node, "detect", detect)
    _serve(node, "save_frame", lambda: str(node.save_frame()))


def _serve(node: "DetectorNode", name: str, act: Callable[[], str]) -> None:
    def answer(_: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
        try:
            return Trigger.Response(success=True, message=act())
        except Exception as error:  # no request may end the node
            node.get_logger().warning(f"{name}: {error}")
            return Trigger.Response(success=False, message=str(error))

    node.create_service(Trigger, f"~/{name}", answer, callback_group=ReentrantCallbackGroup())
