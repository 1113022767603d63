"""Grasps as grippers for RViz."""

from collections.abc import Sequence

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ..drawing import score_color
from ..grasp import Grasp
from ..gripper import Gripper
from .poses import encode_pose

LIFETIME = 3  # seconds, so that grippers vanish when the camera stops
WRIST = 0.04  # metres of stem behind the palm


def encode_markers(grasps: Sequence[Grasp], gripper: Gripper, header: Header) -> MarkerArray:
    # RViz calls the clearing marker a duplicate if it shares its namespace and id with another.
    clear = Marker(header=header, action=Marker.DELETEALL)
    hands = [_hand(grasp, rank, gripper, header) for rank, grasp in enumerate(grasps)]
    return MarkerArray(markers=[clear, *hands])


def _hand(grasp: Grasp, rank: int, gripper: Gripper, header: Header) -> Marker:
    side, tip, palm = (grasp.width or 0.0) / 2, gripper.tip_reach, -gripper.palm_distance
    fingers = [(-side, tip), (-side, palm), (side, tip), (side, palm)]
    body = [(-side, palm), (side, palm), (0.0, palm), (0.0, palm - WRIST)]
    red, green, blue = map(float, score_color(grasp.score))
    return Marker(
        header=header,
        ns="grasps",
        id=rank,
        type=Marker.LINE_LIST,
        action=Marker.ADD,
        pose=encode_pose(grasp),
        scale=Vector3(x=0.006 if rank == 0 else 0.002),
        color=ColorRGBA(r=red, g=green, b=blue, a=1.0),
        lifetime=Duration(sec=LIFETIME),
        points=[Point(y=y, z=z) for y, z in fingers + body],
    )
