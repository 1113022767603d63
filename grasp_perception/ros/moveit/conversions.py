"""Conversions between MoveIt's messages and poses, boxes and grasp targets."""

from collections.abc import Sequence

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Pose, PoseStamped, Vector3, Vector3Stamped
from moveit_msgs.msg import CollisionObject, Grasp, GripperTranslation
from rclpy.qos import DurabilityPolicy, QoSProfile
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from ...geometry.transforms import OrientedBox, make_pose
from ...picking.arm import (
    DEFAULT_APPROACH_M,
    DEFAULT_LIFT_M,
    DEFAULT_SIDE_LIFT_M,
    GraspTarget,
    PickError,
)
from ...picking.hands import HandKinematics
from ...picking.mounts import Mounts
from ...utils.arrays import Array
from ..common.conversions import encode_pose

PUSH, ASIDE = "push_", "aside_"  # start the ids of such moves
LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def decode_pose(pose: Pose) -> Array:
    """Return a Pose message as a (4, 4) matrix. As in MoveIt, a zero quaternion is no rotation."""
    p, q = pose.position, pose.orientation
    xyzw = np.array([q.x, q.y, q.z, q.w])
    return make_pose((p.x, p.y, p.z), xyzw if xyzw.any() else (0, 0, 0, 1))


def encode_boxes(name: str, boxes: Sequence[OrientedBox], header: Header) -> CollisionObject:
    """Return a CollisionObject that adds the boxes. With no box, it removes the object `name`."""
    return CollisionObject(
        header=header,
        id=name,
        operation=CollisionObject.ADD if boxes else CollisionObject.REMOVE,
        primitives=[
            SolidPrimitive(type=SolidPrimitive.BOX, dimensions=list(map(float, box.size)))
            for box in boxes
        ],
        primitive_poses=[encode_pose(box.pose) for box in boxes],
    )


def decode_boxes(collision_object: CollisionObject) -> list[OrientedBox]:
    """Return the boxes of a CollisionObject that holds only boxes, in its header's frame."""
    origin = decode_pose(collision_object.pose)
    parts = zip(collision_object.primitives, collision_object.primitive_poses, strict=True)
    return [OrientedBox(origin @ decode_pose(pose), tuple(box.dimensions)) for box, pose in parts]


def encode_grasp(
    name: str, target: GraspTarget, mounts: Mounts, effort: float, header: Header
) -> Grasp:
    """Return a target as a moveit_msgs/Grasp, with the pose of the arm's link and not the TCP.

    A cup's has no postures. A push has its move as the retreat. An id says if it is no plain pick.
    """
    tool = mounts.of(target.suction)
    link = Header(stamp=header.stamp, frame_id=tool.link)
    forward, away, distance = tool.tcp_pose(np.eye(4))[:3, 2], target.up, DEFAULT_LIFT_M
    if target.push is not None:
        name, away, distance = PUSH + name, target.push, float(np.linalg.norm(target.push))
    elif target.is_from_side(target.up):  # the message has room for one move only
        away = DEFAULT_SIDE_LIFT_M * target.up - DEFAULT_LIFT_M * target.tcp[:3, 2]
    grasp = Grasp(
        id=ASIDE * target.set_aside + name,
        grasp_pose=PoseStamped(header=header, pose=encode_pose(tool.link_pose(target.tcp))),
        grasp_quality=float(target.score),
        pre_grasp_approach=_translation(link, forward, DEFAULT_APPROACH_M),
        post_grasp_retreat=_translation(header, away / np.linalg.norm(away), distance),
        post_place_retreat=_translation(link, -forward, DEFAULT_APPROACH_M),
    )
    if isinstance(tool, HandKinematics):
        grasp.pre_grasp_posture = _posture(tool.joint, tool.joint_position(target.width), [])
        grasp.grasp_posture = _posture(tool.joint, tool.joint_closed, [effort])
    return grasp


def decode_grasp(grasp: Grasp, mounts: Mounts, base_frame: str) -> GraspTarget:
    """Return a moveit_msgs/Grasp as a target in `base_frame`.

    It raises `PickError` if the grasp is meant for another tool or is in another frame.
    """
    frame, posture = grasp.grasp_pose.header.frame_id, grasp.pre_grasp_posture
    link, hand = grasp.pre_grasp_approach.direction.header.frame_id, mounts.hand
    if frame != base_frame:
        raise PickError(f"grasps come in {frame}. Set the detector's target_frame to {base_frame}.")
    suction = bool(mounts.cup) and not posture.joint_names
    fingers = hand and hand.joint in posture.joint_names
    if link not in (mounts.first.link, frame) or not (suction or fingers):
        raise PickError(
            f"grasps are for {link} with {', '.join(posture.joint_names) or 'a cup'}, and this arm "
            f"has {mounts.first.link} with {hand.joint if hand else 'a cup'}. "
            "Give the detector the same gripper."
        )
    pose, retreat = decode_pose(grasp.grasp_pose.pose), grasp.post_grasp_retreat.direction
    up, width = np.array([retreat.vector.x, retreat.vector.y, retreat.vector.z]), 0.0
    if hand and fingers:
        width = hand.opening(posture.points[0].positions[posture.joint_names.index(hand.joint)])
    up = pose[:3, :3] @ up if retreat.header.frame_id == mounts.first.link else up
    push = up * grasp.post_grasp_retreat.desired_distance if grasp.id.startswith(PUSH) else None
    tcp, aside = mounts.of(suction).tcp_pose(pose), grasp.id.startswith(ASIDE)
    return GraspTarget(tcp, width, grasp.grasp_quality, up, "", suction, push, aside)


def _posture(joint: str, position: float, effort: list[float]) -> JointTrajectory:
    """Return a trajectory of one point, which moves the finger joint to `position`."""
    point = JointTrajectoryPoint(
        positions=[position], effort=effort, time_from_start=Duration(sec=1)
    )
    return JointTrajectory(joint_names=[joint], points=[point])


def _translation(header: Header, direction: Array, distance: float) -> GripperTranslation:
    """Return a move of `distance` meters along the unit vector `direction`. Half is enough."""
    x, y, z = direction.tolist()
    return GripperTranslation(
        direction=Vector3Stamped(header=header, vector=Vector3(x=x, y=y, z=z)),
        desired_distance=distance,
        min_distance=distance / 2,
    )
