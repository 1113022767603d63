"""The `~/next_action` service, which answers as `~/plan_grasps` does, with a job's next action."""

from collections.abc import Callable
from dataclasses import replace

from moveit_msgs.msg import CollisionObject, MoveItErrorCodes
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import Image

from ...data.messages import Message
from ...display.overlay import draw_frame, draw_overlay, draw_push
from ...geometry.transforms import OrientedBox, transform_grasp, transform_push
from ...grasp import Grasp, Push
from ...picking.arm import LOOK, STUCK
from ...picking.targets import push_targets
from ...session.emptiness import EMPTY, what_remains
from ...session.job import Action
from ...toolset import cups_of
from ..common.conversions import encode_image
from ..common.tf import TfClient
from ..moveit.conversions import encode_grasp
from .detection import FrameResult
from .grasp_service import (
    PlanGraspsService,
    RequestError,
    SceneTopics,
    TargetVolume,
    encode_grasps,
    node_mounts,
    search_for,
)
from .markers import encode_action_markers
from .processing import FrameProcessor


class NextActionService(PlanGraspsService):
    """Each answer lists the moves that would do, best first. `~/outcome` tells which was made."""

    name = "next_action"

    def __init__(
        self,
        node: Node,
        detect: Callable[[str], FrameResult],
        transforms: TfClient,
        topics: SceneTopics,
        processor: FrameProcessor,
        markers: Publisher,
    ) -> None:
        def look(name: str) -> FrameResult:
            with processor.for_job():
                return detect(name)

        super().__init__(node, look, transforms, topics)
        self._processor, self._markers = processor, markers
        self._overlay = node.create_publisher(Image, "~/action_overlay", 1)

    def _answer(
        self,
        target: CollisionObject,
        volume: TargetVolume,
        result: FrameResult,
        touchable: list[str],
    ) -> list[tuple[Message, int | None]]:
        if volume and not volume.box:
            raise RequestError(MoveItErrorCodes.INVALID_OBJECT_NAME, "give one box, or no shape.")
        place = self._place(target, volume, result)[0]
        name = target.type.key if volume else target.id
        if name and result.scene:
            result = search_for(name, place, result, result.scene, self._transforms)
        action = self._processor.decide(result, place)
        self._show(action, result)
        if not action.options:
            message = {"look": LOOK, "stuck": STUCK}.get(action.kind, "") + action.reason
            raise RequestError(
                MoveItErrorCodes.PLANNING_FAILED, _checked(message, action.kind, result, place)
            )
        if action.push:
            pushes = [
                transform_push(p, result.from_camera) for p in action.options if isinstance(p, Push)
            ]
            mounts, effort = node_mounts(self._node)
            return [
                (
                    encode_grasp(f"{rank}{label}", each, mounts, effort, result.header),
                    push.object_id,
                )
                for rank, push in enumerate(pushes)
                for label, each in push_targets(push, rank).items()
            ]
        grasps, ceiling = [], 1.0
        for grasp in (each for each in action.options if isinstance(each, Grasp)):
            ceiling = min(
                ceiling, grasp.score
            )  # so that a client which sorts keeps the job's order
            grasps.append(replace(transform_grasp(grasp, result.from_camera), score=ceiling))
        most = self._node.get_parameter("max_grasps").value
        return encode_grasps(self._node, grasps[:most], result, touchable, action.set_aside)

    def _show(self, action: Action, result: FrameResult) -> None:
        move: Grasp | Push | None = action.grasp and transform_grasp(
            action.grasp, result.from_camera
        )
        move = transform_push(action.push, result.from_camera) if action.push else move
        self._markers.publish(encode_action_markers(move, result.tools, result.header))
        if self._overlay.get_subscription_count() and result.frame.camera:
            grasps = [action.grasp] if action.grasp else []
            picture = draw_overlay(draw_frame(result.frame), grasps, cups_of(result.tools))
            if action.push:
                draw_push(picture, action.push, result.frame.camera)
            self._overlay.publish(encode_image(picture, "rgb8", result.header))


def _checked(message: str, kind: str, result: FrameResult, place: OrientedBox | None) -> str:
    """Return the message for no move. For `done` it starts with `EMPTY`, if nothing is there."""
    if kind != "done" or not result.scene:
        return message
    remains = what_remains(result.scene, (), place, "")
    chosen = result.found.choice and result.found.choice.explicit
    return f"{EMPTY}{message}" if chosen or remains.startswith(EMPTY) else f"{STUCK}{remains}"
