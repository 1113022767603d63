"""A choice of grasp as a moveit_msgs/Grasp, and back."""

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseStamped, Vector3, Vector3Stamped
from moveit_msgs.msg import Grasp, GripperTranslation
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from ...arrays import Array
from ...picking.arm import APPROACH, LIFT, Choice, Fault
from ...picking.hands import Hand
from .shapes import decode_matrix, encode_matrix


def encode_grasp(name: str, choice: Choice, hand: Hand, effort: float, header: Header) -> Grasp:
    link, forward = Header(stamp=header.stamp, frame_id=hand.link), np.array([0.0, 0, 1])
    return Grasp(
        id=name,
        grasp_pose=PoseStamped(header=header, pose=encode_matrix(hand.link_pose(choice.tcp))),
        grasp_quality=float(choice.score),
        pre_grasp_posture=_posture(hand.joint, hand.position(choice.width), []),
        grasp_posture=_posture(hand.joint, hand.joint_closed, [effort]),
        pre_grasp_approach=_translation(link, forward, APPROACH),
        post_grasp_retreat=_translation(header, choice.up, LIFT),
        post_place_retreat=_translation(link, -forward, APPROACH),
    )


def decode_grasp(grasp: Grasp, hand: Hand, base_frame: str) -> Choice:
    """Refuses a grasp that was meant for another hand, or is posed in another frame."""
    frame, posture = grasp.grasp_pose.header.frame_id, grasp.pre_grasp_posture
    link = grasp.pre_grasp_approach.direction.header.frame_id
    if frame != base_frame:
        raise Fault(f"grasps come in {frame}. Set the detector's target_frame to {base_frame}.")
    if link not in (hand.link, frame) or hand.joint not in posture.joint_names:
        raise Fault(
            f"grasps are for {link} with {', '.join(posture.joint_names)}, and this arm has "
            f"{hand.link} with {hand.joint}. Give the detector the same gripper."
        )
    pose, retreat = decode_matrix(grasp.grasp_pose.pose), grasp.post_grasp_retreat.direction
    up = np.array([retreat.vector.x, retreat.vector.y, retreat.vector.z])
    width = hand.opening(posture.points[0].positions[posture.joint_names.index(hand.joint)])
    up = pose[:3, :3] @ up if retreat.header.frame_id == hand.link else up
    return Choice(hand.tcp_pose(pose), width, grasp.grasp_quality, up)


def _posture(joint: str, position: float, effort: list[float]) -> JointTrajectory:
    point = JointTrajectoryPoint(
        positions=[position], effort=effort, time_from_start=Duration(sec=1)
    )
    return JointTrajectory(joint_names=[joint], points=[point])


def _translation(header: Header, direction: Array, distance: float) -> GripperTranslation:
    x, y, z = direction.tolist()
    return GripperTranslation(
        direction=Vector3Stamped(header=header, vector=Vector3(x=x, y=y, z=z)),
        desired_distance=distance,
        min_distance=distance / 2,
    )
