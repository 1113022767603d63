"""Grasps as geometry_msgs poses."""

from geometry_msgs.msg import Point, Pose, Quaternion

from ..grasp import Grasp


def encode_pose(grasp: Grasp) -> Pose:
    assert grasp.position, "the node's frames always have depth"
    assert grasp.orientation
    (x, y, z), (qx, qy, qz, qw) = grasp.position, grasp.orientation
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))
