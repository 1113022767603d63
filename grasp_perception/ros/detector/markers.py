"""Grasps as hands and objects as boxes for RViz, and the hand that a click has landed on."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import numpy as np
from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ...display.overlay import object_color, score_color
from ...geometry.transforms import quaternion_to_matrix
from ...grasp import Grasp
from ...gripper import Gripper
from ...scene.objects import SceneObject
from ...utils.arrays import Array
from ..common.conversions import encode_grasp_pose, encode_pose
from .detection import FrameResult

MARKER_LIFETIME_S = 3  # so that the hands vanish when the camera stops
FAINT_ALPHA = 0.15
BAR_THICKNESS_M = 0.008
CLICK_TOLERANCE_M = 0.005
LABEL_HEIGHT_M = 0.02

# The corners of a unit cube's twelve triangles, counterclockwise from outside.
_SQUARE = (0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)
_CUBE = np.array(
    [
        np.roll((side, *corner), axis)
        for axis, side in product(range(3), (0, 1))
        for corner in (_SQUARE if side else _SQUARE[::-1])
    ]
)
# The two ends of each edge of a unit cube.
_EDGES = [
    (*across[:axis], end, *across[axis:])
    for axis, across, end in product(range(3), product((-0.5, 0.5), repeat=2), (-0.5, 0.5))
]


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
    hands = [_hand_marker(grasp, rank, gripper) for rank, grasp in enumerate(grasps)]
    return _replacing(hands, header)


def encode_object_markers(result: FrameResult) -> MarkerArray:
    """Return RViz markers that delete the old ones, and draw each object's box and label."""
    drawn = [marker for each in result.found.objects for marker in _object_markers(each, result)]
    return _replacing(drawn, result.header)


def object_of_hand_at(point: Array, grasps: Sequence[Grasp], gripper: Gripper) -> int | None:
    """Return the object id of the best grasp whose hand is drawn at a point (3,), or None."""
    for rank, grasp in enumerate(grasps):
        assert grasp.orientation
        local = (point - grasp.position) @ quaternion_to_matrix(grasp.orientation)
        low, high = hand_parts(gripper, grasp.width or 0.0, rank == 0).transpose(1, 0, 2)
        if np.maximum(low - local, local - high).max(axis=1).min() <= CLICK_TOLERANCE_M:
            return grasp.object_id
    return None


def _replacing(markers: list[Marker], header: Header) -> MarkerArray:
    """Return the markers with this header and their lifetime, after one that deletes all others."""
    for marker in markers:
        marker.header, marker.lifetime.sec = header, MARKER_LIFETIME_S
    # RViz calls the clearing marker a duplicate if it shares its namespace and id with another.
    return MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL), *markers])


def _hand_marker(grasp: Grasp, rank: int, gripper: Gripper) -> Marker:
    """Return a hand, colored by score. The best one is whole and solid, and the rest are faint."""
    red, green, blue = map(float, score_color(grasp.score))
    return Marker(
        ns="grasps",
        id=rank,
        type=Marker.TRIANGLE_LIST,
        pose=encode_grasp_pose(grasp),
        scale=Vector3(x=1.0, y=1.0, z=1.0),
        color=ColorRGBA(r=red, g=green, b=blue, a=FAINT_ALPHA if rank else 1.0),
        points=_triangles(gripper, round(grasp.width or 0.0, 3), rank == 0),
    )


@lru_cache(maxsize=200)  # rclpy builds messages slowly, and widths repeat
def _triangles(gripper: Gripper, width: float, whole: bool) -> list[Point]:
    parts = hand_parts(gripper, width, whole)
    corners = np.where(_CUBE, parts[:, 1:], parts[:, :1]).reshape(-1, 3)
    return [Point(x=x, y=y, z=z) for x, y, z in corners.tolist()]


def _object_markers(scene_object: SceneObject, result: FrameResult) -> tuple[Marker, Marker]:
    """Return an object's box, with thicker lines if it is chosen, and its id and class above it."""
    box, name = result.box_of(scene_object), result.classes.named.get(scene_object.id)
    length, width, height = map(float, box.size)
    red, green, blue = map(float, object_color(scene_object.id))
    common = {"id": scene_object.id, "color": ColorRGBA(r=red, g=green, b=blue, a=1.0)}
    outline = Marker(
        ns="boxes",
        type=Marker.LINE_LIST,
        pose=encode_pose(box.pose),
        scale=Vector3(x=0.004 if scene_object.id == result.chosen else 0.001),
        points=[Point(x=x * length, y=y * width, z=z * height) for x, y, z in _EDGES],
        **common,
    )
    x, y, z = (box.pose[:3] @ (0, 0, height / 2 + LABEL_HEIGHT_M, 1)).tolist()
    label = Marker(
        ns="labels",
        type=Marker.TEXT_VIEW_FACING,
        pose=Pose(position=Point(x=x, y=y, z=z)),
        scale=Vector3(z=LABEL_HEIGHT_M),
        text=f"{scene_object.id}:{name.name}" if name else str(scene_object.id),
        **common,
    )
    return outline, label
