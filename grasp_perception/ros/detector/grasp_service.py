"""The `~/plan_grasps` service, which answers moveit_msgs/GraspPlanning from the next frame."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat

import numpy as np
from moveit_msgs.msg import CollisionObject, MoveItErrorCodes, PlanningSceneWorld
from moveit_msgs.srv import GraspPlanning
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from shape_msgs.msg import SolidPrimitive

from ...cup import Cup
from ...data.messages import Message
from ...errors import GraspError
from ...geometry.boxes import moved
from ...geometry.transforms import OrientedBox, transform_points
from ...grasp import Grasp
from ...picking.hands import HandSettings, with_gripper_file
from ...picking.mounts import Mounts, load_mounts
from ...picking.targets import object_name, support_box, symmetric_targets
from ...scene.choice import UnsureChoiceError
from ...scene.scene import Scene
from ...session.emptiness import objects_in, what_remains, why_unseen
from ...utils.arrays import Array
from ..common.parameters import declare_settings
from ..common.runtime import describe_exception
from ..common.tf import TfClient, TransformUnavailableError
from ..moveit.conversions import LATCHED_QOS, decode_pose, encode_boxes, encode_grasp
from .detection import FrameResult, NoFrameError
from .names import select_named

CODES_HAVE_MESSAGES = hasattr(MoveItErrorCodes, "message")  # not on Humble
NO_GRASP = "no grasp in view"
ERROR_CODES: dict[type, int] = {
    NoFrameError: MoveItErrorCodes.TIMED_OUT,
    TransformUnavailableError: MoveItErrorCodes.FRAME_TRANSFORM_FAILURE,
}

TARGET_MARGIN_M = 0.01  # a grasp this close to a shape counts as on it
POINT_TARGET_RADIUS_M = 0.04  # the radius of a target that is only a position

SignedDistance = Callable[[Array], Array]  # from points (..., 3) to a shape; negative inside


class RequestError(Exception):
    """A request that cannot be served. Its arguments are a MoveIt error code and the reason."""


class SceneTopics:
    """The topics `~/support` and `~/world`, with the scene of a service's last answer."""

    def __init__(self, node: Node) -> None:
        self.support = node.create_publisher(CollisionObject, "~/support", LATCHED_QOS)
        self.world = node.create_publisher(PlanningSceneWorld, "~/world", LATCHED_QOS)


class PlanGraspsService:
    """The `~/plan_grasps` service."""

    name = "plan_grasps"

    def __init__(
        self,
        node: Node,
        detect: Callable[[str], FrameResult],
        transforms: TfClient,
        topics: SceneTopics,
    ) -> None:
        self._node, self._detect, self._transforms, self._topics = node, detect, transforms, topics
        declare_settings(node, HandSettings)
        node.create_service(
            GraspPlanning, f"~/{self.name}", self._serve, callback_group=ReentrantCallbackGroup()
        )

    def _serve(self, request: GraspPlanning.Request, _: Message) -> GraspPlanning.Response:
        grasps, code, reason = [], MoveItErrorCodes.SUCCESS, ""
        try:
            grasps = self._plan(request)
        except RequestError as rejection:
            code, reason = rejection.args
        except Exception as error:  # the response has an error code to report it with
            code = ERROR_CODES.get(type(error), MoveItErrorCodes.FAILURE)
            reason = describe_exception(error)
        if reason:
            self._node.get_logger().warning(f"{self.name}: {reason}")
        outcome = MoveItErrorCodes(val=code)
        if CODES_HAVE_MESSAGES:
            outcome.message, outcome.source = reason, self._node.get_name()
        return GraspPlanning.Response(grasps=grasps, error_code=outcome)

    def _plan(self, request: GraspPlanning.Request) -> list[Message]:
        """Return the grasps on the request's target, and publish the scene that they are in."""
        node_mounts(self._node)  # an unknown hand fails before the wait
        try:
            volume = TargetVolume(request.target)
        except GraspError as error:
            raise RequestError(MoveItErrorCodes.INVALID_OBJECT_NAME, str(error)) from error
        result = self._detect(request.target.type.key if volume else request.target.id)
        support = support_box(result.scene, result.from_camera)
        surface = encode_boxes("support", [support] if support else [], result.header)
        self._topics.support.publish(surface)

        touchable = [each.id for each in (request.target, *request.movable_obstacles) if each.id]
        boxes = {
            each.id: encode_boxes(object_name(each.id), [result.box_of(each)], result.header)
            for each in result.found.objects
        }
        try:
            answer = self._answer(request.target, volume, result, touchable)
            for message, object_id in answer:
                if box := boxes.get(object_id or 0):
                    box.subframe_names.append(message.id)
                    box.subframe_poses.append(message.grasp_pose.pose)
            return [message for message, _ in answer]
        finally:  # the topic is latched, so it must not keep the objects of an earlier frame
            self._topics.world.publish(
                PlanningSceneWorld(collision_objects=[surface, *boxes.values()])
            )

    def _answer(
        self,
        target: CollisionObject,
        volume: "TargetVolume",
        result: FrameResult,
        touchable: list[str],
    ) -> list[tuple[Message, int | None]]:
        """Return each message with its object's id, or raise `RequestError` if there is none."""
        return encode_grasps(self._node, self._grasps_on(target, volume, result), result, touchable)

    def _place(
        self, target: CollisionObject, volume: "TargetVolume", result: FrameResult
    ) -> tuple[OrientedBox | None, Array]:
        """Return the target's box in the optical frame, and the transform to the target's frame."""
        source = result.header.frame_id
        frame = (target.header.frame_id.lstrip("/") if volume else "") or source
        to_target = self._transforms.lookup_newest(frame, source)  # as in MoveIt
        place = volume.box and moved(np.linalg.inv(to_target @ result.from_camera), volume.box)
        return place, to_target

    def _grasps_on(
        self, target: CollisionObject, volume: "TargetVolume", result: FrameResult
    ) -> Sequence[Grasp]:
        """Return the grasps on a target, or raise a `RequestError` that says why there is none."""
        if not (scene := result.scene):
            raise RequestError(MoveItErrorCodes.PLANNING_FAILED, result.found.reason or NO_GRASP)
        place, to_target = self._place(target, volume, result)

        def contains(points: Array) -> Array:
            return volume.contains(transform_points(to_target, points))

        objects = result.found.objects
        if name := target.type.key if volume else target.id:
            result = search_for(name, place, result, scene, self._transforms)
            result = replace(result, plan=None)  # a further search would be on any class
        grasps, reason = (
            _within(result, contains) if volume else (result.grasps, result.found.reason)
        )
        if grasps:
            return grasps
        reason = reason or NO_GRASP
        if not name and (place or not volume):
            reason = what_remains(scene, objects, place, reason)
        raise RequestError(MoveItErrorCodes.PLANNING_FAILED, reason)


def node_mounts(node: Node) -> tuple[Mounts, float]:
    """Return the mounts of the node's tools, and the effort with which its hand closes."""
    name, settings = node.get_parameter("gripper").value, declare_settings(node, HandSettings)
    return load_mounts(name, settings), with_gripper_file(name, settings).grip_effort


def encode_grasps(
    node: Node,
    grasps: Sequence[Grasp],
    result: FrameResult,
    touchable: list[str],
    aside: bool = False,
) -> list[tuple[Message, int | None]]:
    """Return grasps in a result's frame as moveit_msgs/Grasp, each with its object's id.

    Each grasp comes in all its `symmetric_targets`.
    """
    (mounts, effort), encoded = node_mounts(node), []
    support = support_box(result.scene, result.from_camera)
    for rank, grasp in enumerate(grasps):
        for suffix, target in symmetric_targets(
            grasp, support, result.tools[str(grasp.tool)]
        ).items():
            target = target._replace(set_aside=aside)
            message = encode_grasp(f"{rank}{suffix}", target, mounts, effort, result.header)
            message.allowed_touch_objects = touchable
            encoded.append((message, grasp.object_id))
    return encoded


def search_for(
    name: str, place: OrientedBox | None, result: FrameResult, scene: Scene, transforms: TfClient
) -> FrameResult:
    """Return the result for the objects in a place with a name, or raise `RequestError`.

    Only a frame that shows the place can tell that there is no such object.
    """
    ids = objects_in(place, result.found.objects)
    objects = [each for each in result.found.objects if each.id in ids]
    to_poses = partial(transforms.lookup_newest, result.header.frame_id)
    try:
        return result.search(partial(select_named, name, result, objects, to_poses))
    except TransformUnavailableError:
        raise
    except UnsureChoiceError as error:
        raise RequestError(MoveItErrorCodes.PLANNING_FAILED, str(error)) from error
    except GraspError as error:
        if unseen := why_unseen(scene, place):
            reason = f"{name!r} was not seen, but {unseen}"
            raise RequestError(MoveItErrorCodes.PLANNING_FAILED, reason) from error
        reason = str(error)
        if place:
            reason = f"in the box that was searched, {reason[0].lower()}{reason[1:]}"
        raise RequestError(MoveItErrorCodes.INVALID_OBJECT_NAME, reason) from error


def _within(
    result: FrameResult, contains: Callable[[Array], Array]
) -> tuple[list[Grasp], str | None]:
    """Return the grasps on a target, and the reason if there is none. `contains` tests points.

    Better grasps elsewhere may have ended the search, so the target's objects get one of their own.
    """

    def holds(grasp: Grasp) -> bool:
        # The TCP alone would miss a flat object, which lies down at the fingertips.
        tool = result.tools[str(grasp.tool)]
        tcp = symmetric_targets(grasp, None, tool)[""].tcp
        to_tips = np.linspace((0, 0, 0), (0, 0, 0 if isinstance(tool, Cup) else tool.tip_reach), 4)
        return bool(contains(transform_points(tcp, to_tips)).any())

    if not result.grasps:
        return [], result.found.reason
    kept, reason = list(filter(holds, result.grasps)), None
    if not kept and result.chosen is None and result.plan:
        objects = result.found.objects
        if ids := [each.id for each in objects if contains(result.box_of(each).pose[:3, 3])]:
            again = result.search(lambda choice: choice.among(ids))
            kept, reason = list(filter(holds, again.grasps)), again.found.reason
    return kept, reason or f"no grasp on the target, and {len(result.grasps)} elsewhere"


class TargetVolume:
    """The space that a request's target occupies. It is false if the message gives no place.

    `box` is that space in the message's frame if it is a single box, and otherwise None.
    """

    def __init__(self, target: CollisionObject) -> None:
        origin = decode_pose(target.pose)

        def placed(poses: list[Message]) -> Iterator[Array]:
            """As in MoveIt, a shape without a pose is at the object's."""
            return chain((origin @ decode_pose(pose) for pose in poses), repeat(origin))

        hulls = (_hull_distance([(v.x, v.y, v.z) for v in each.vertices]) for each in target.meshes)
        solids = map(_primitive_distance, target.primitives)
        self._parts = list(zip(solids, placed(target.primitive_poses), strict=False))
        self._parts += zip(hulls, placed(target.mesh_poses), strict=False)
        if not self._parts and target.planes:
            raise GraspError("the target has only planes. Give primitives or meshes.")
        if not self._parts and origin[:3, 3].any():
            ball = SolidPrimitive(type=SolidPrimitive.SPHERE, dimensions=[POINT_TARGET_RADIUS_M])
            self._parts = [(_primitive_distance(ball), origin)]
        self.box: OrientedBox | None = None
        match target.primitives, target.meshes:
            case [SolidPrimitive(type=SolidPrimitive.BOX) as shape], []:
                self.box = OrientedBox(self._parts[0][1], tuple(shape.dimensions[:3]))

    def __bool__(self) -> bool:
        return bool(self._parts)

    def contains(self, points: Array) -> Array:
        """Return which points (..., 3), in the message's frame, are in or near a shape."""
        distances = [
            distance(transform_points(np.linalg.inv(pose), points))
            for distance, pose in self._parts
        ]
        return np.asarray(np.min(distances, axis=0) <= TARGET_MARGIN_M)


def _primitive_distance(shape: SolidPrimitive) -> SignedDistance:
    """Return a primitive's signed distance function in its own frame.

    A cone counts as a cylinder.
    """
    match shape.type, list(shape.dimensions):
        case SolidPrimitive.BOX, [x, y, z, *_]:
            return lambda p: (np.abs(p) - np.array([x, y, z]) / 2).max(axis=-1)
        case SolidPrimitive.SPHERE, [radius, *_]:
            return lambda p: np.linalg.norm(p, axis=-1) - radius
        case SolidPrimitive.CYLINDER | SolidPrimitive.CONE, [height, radius, *_]:
            return lambda p: np.maximum(
                np.abs(p[..., 2]) - height / 2, np.hypot(p[..., 0], p[..., 1]) - radius
            )
        case SolidPrimitive.PRISM, [height, *_]:
            ends = -height / 2, height / 2
            return _hull_distance([(v.x, v.y, z) for v in shape.polygon.points for z in ends])
    raise GraspError(
        f"the target has a primitive of type {shape.type} with {len(shape.dimensions)} "
        "dimensions. Fill it as shape_msgs/SolidPrimitive describes."
    )


def _hull_distance(vertices: list[tuple[float, float, float]]) -> SignedDistance:
    """Return the signed distance function of the vertices' convex hull, from its face planes."""
    from scipy.spatial import ConvexHull  # slow to import

    if not vertices or not np.isfinite(vertices).all():
        raise GraspError("the target has a shape without finite vertices. Fill them in.")
    # Thickening by a millimeter gives a flat mesh an inside.
    thickened = np.array(vertices)[:, None] + 0.001 * np.vstack([np.eye(3), -np.ones(3)])
    faces = ConvexHull(thickened.reshape(-1, 3)).equations
    return lambda points: (points @ faces[:, :3].T + faces[:, 3]).max(axis=-1)
