"""Grasps as hands for RViz, and the hand that a click has landed on."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ...display.overlay import score_color
from ...geometry.transforms import quaternion_to_matrix
from ...grasp import Grasp
from ...gripper import Gripper
from ...utils.arrays import Array
from ..common.conversions import encode_grasp_pose

MARKER_LIFETIME_S = 3  # so that the hands vanish when the camera stops
FAINT_ALPHA = 0.15
BAR_THICKNESS_M = 0.008
CLICK_TOLERANCE_M = 0.005

# The corners of a unit cube's twelve triangles, counterclockwise from outside.
_SQUARE = (0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)
_CUBE = np.array(
    [
        np.roll((side, *corner), axis)
        for axis, side in product(range(3), (0, 1))
        for corner in (_SQUARE if side else _SQUARE[::-1])
    ]
)


def hand_parts(gripper: Gripper, width: float, whole: bool) -> Array:
    """Return the fingers, palm and boxes of a hand that is opened to `width`, in the grasp's frame.

    The result is (parts, 2, 3): the least and the greatest corner of each, in meters. A hand that
    is not `whole` has only a bar between its fingers, because twenty palms would hide the scene.
    """
    palm, steps = -gripper.palm_distance, sorted(gripper.finger_steps)
    fronts = [max(gripper.tip_reach - behind, palm) for behind, _, _ in steps]
    finger = np.array(
        [
            [(-x / 2, width / 2, back), (x / 2, width / 2 + y, front)]
            for (_, x, y), front, back in zip(steps, fronts, [*fronts[1:], palm], strict=True)
        ]
    )
    if whole:
        x, y = gripper.palm_width / 2, gripper.palm_length / 2
        body = [[(-x, -y, palm - gripper.wrist_setback), (x, y, palm)], *gripper.box_bounds]
    else:
        x, y, _ = finger[-1, 1]
        body = [[(-x, -y, palm - BAR_THICKNESS_M), (x, y, palm)]]
    return np.concatenate([finger, np.sort(finger * (1, -1, 1), axis=1), body])


def encode_markers(grasps: Sequence[Grasp], gripper: Gripper, header: Header) -> MarkerArray:
    """Return RViz markers that delete the old ones and draw a hand at each grasp."""
    # RViz calls the clearing marker a duplicate if it shares its namespace and id with another.
    clear = Marker(header=header, action=Marker.DELETEALL)
    hands = [_hand_marker(grasp, rank, gripper, header) for rank, grasp in enumerate(grasps)]
    return MarkerArray(markers=[clear, *hands])


def object_of_hand_at(point: Array, grasps: Sequence[Grasp], gripper: Gripper) -> int | None:
    """Return the object id of the best grasp whose hand is drawn at a point (3,), or None."""
    for rank, grasp in enumerate(grasps):
        assert grasp.orientation
        local = (point - grasp.position) @ quaternion_to_matrix(grasp.orientation)
        low, high = hand_parts(gripper, grasp.width or 0.0, rank == 0).transpose(1, 0, 2)
        if np.maximum(low - local, local - high).max(axis=1).min() <= CLICK_TOLERANCE_M:
            return grasp.object_id
    return None


def _hand_marker(grasp: Grasp, rank: int, gripper: Gripper, header: Header) -> Marker:
    """Return a hand, colored by score. The best one is whole and solid, and the rest are faint."""
    red, green, blue = map(float, score_color(grasp.score))
    return Marker(
        header=header,
        ns="grasps",
        id=rank,
        type=Marker.TRIANGLE_LIST,
        action=Marker.ADD,
        pose=encode_grasp_pose(grasp),
        scale=Vector3(x=1.0, y=1.0, z=1.0),
        color=ColorRGBA(r=red, g=green, b=blue, a=FAINT_ALPHA if rank else 1.0),
        lifetime=Duration(sec=MARKER_LIFETIME_S),
        points=_triangles(gripper, round(grasp.width or 0.0, 3), rank == 0),
    )


@lru_cache(maxsize=200)  # rclpy builds messages slowly, and widths repeat
def _triangles(gripper: Gripper, width: float, whole: bool) -> list[Point]:
    parts = hand_parts(gripper, width, whole)
    corners = np.where(_CUBE, parts[:, 1:], parts[:, :1]).reshape(-1, 3)
    return [Point(x=x, y=y, z=z) for x, y, z in corners.tolist()]
