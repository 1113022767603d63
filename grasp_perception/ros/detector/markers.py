"""Grasps as tools and objects as boxes for RViz, and the tool that a click has landed on."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import numpy as np
from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ...cup import Cup
from ...display.overlay import PUSH_COLOR, object_color, score_color
from ...display.solids import tool_parts, tool_triangles
from ...geometry.transforms import quaternion_to_matrix
from ...grasp import Grasp, Push
from ...gripper import PANDA, Gripper
from ...scene.objects import SceneObject
from ...toolset import Toolset
from ...utils.arrays import Array
from ..common.conversions import encode_grasp_pose, encode_pose
from .detection import FrameResult

MARKER_LIFETIME_S = 3  # so that the hands vanish when the camera stops
FAINT_ALPHA = 0.15
CLICK_TOLERANCE_M = 0.005
LABEL_HEIGHT_M = 0.02

# The two ends of each edge of a unit cube.
_EDGES = [
    (*across[:axis], end, *across[axis:])
    for axis, across, end in product(range(3), product((-0.5, 0.5), repeat=2), (-0.5, 0.5))
]


def encode_markers(grasps: Sequence[Grasp], tools: Toolset, header: Header) -> MarkerArray:
    """Return RViz markers that delete the old ones and draw its tool at each grasp."""
    drawn = [_tool_marker(each, rank, _tool_of(each, tools)) for rank, each in enumerate(grasps)]
    return _replacing(drawn, header)


def encode_action_markers(move: Grasp | Push | None, tools: Toolset, header: Header) -> MarkerArray:
    """Return RViz markers that delete the old ones, and draw a pick, or a push with its arrow."""
    if not isinstance(move, Push):
        return encode_markers([move] if move else [], tools, header)
    hand = _tool_marker(move, 0, _tool_of(move, tools))
    ends = [Point(x=x, y=y, z=z) for x, y, z in (move.position, move.end)]
    size = Vector3(x=0.006, y=0.016, z=0.015)
    arrow = Marker(ns="pushes", type=Marker.ARROW, points=ends, scale=size, color=hand.color)
    return _replacing([hand, arrow], header)


def encode_object_markers(result: FrameResult) -> MarkerArray:
    """Return RViz markers that delete the old ones, and draw each object's box and label."""
    drawn = [marker for each in result.found.objects for marker in _object_markers(each, result)]
    return _replacing(drawn, result.header)


def object_of_hand_at(point: Array, grasps: Sequence[Grasp], tools: Toolset) -> int | None:
    """Return the object id of the best grasp whose tool is drawn at a point (3,), or None."""
    for rank, grasp in enumerate(grasps):
        assert grasp.orientation
        local = (point - grasp.position) @ quaternion_to_matrix(grasp.orientation)
        parts = tool_parts(_tool_of(grasp, tools), grasp.width or 0.0, rank == 0)
        low, high = parts.transpose(1, 0, 2)
        if np.maximum(low - local, local - high).max(axis=1).min() <= CLICK_TOLERANCE_M:
            return grasp.object_id
    return None


def _replacing(markers: list[Marker], header: Header) -> MarkerArray:
    """Return the markers with this header and their lifetime, after one that deletes all others."""
    for marker in markers:
        marker.header, marker.lifetime.sec = header, MARKER_LIFETIME_S
    # RViz calls the clearing marker a duplicate if it shares its namespace and id with another.
    return MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL), *markers])


def _tool_of(move: Grasp | Push, tools: Toolset) -> Gripper | Cup:
    """Return a move's tool. A Panda's hand stands for the rectangles of gripper `none`."""
    return tools.get(str(move.tool), PANDA)


def _tool_marker(move: Grasp | Push, rank: int, tool: Gripper | Cup) -> Marker:
    """Return a tool, colored by score. The best one is whole and solid, and the rest are faint."""
    color, width = (
        (PUSH_COLOR, 0.0) if isinstance(move, Push) else (score_color(move.score), move.width)
    )
    red, green, blue = map(float, color)
    return Marker(
        ns="grasps",
        id=rank,
        type=Marker.TRIANGLE_LIST,
        pose=encode_grasp_pose(move),
        scale=Vector3(x=1.0, y=1.0, z=1.0),
        color=ColorRGBA(r=red, g=green, b=blue, a=FAINT_ALPHA if rank else 1.0),
        points=_triangles(tool, round(width or 0.0, 3), rank == 0),
    )


@lru_cache(maxsize=200)  # rclpy builds messages slowly, and widths repeat
def _triangles(tool: Gripper | Cup, width: float, whole: bool) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in tool_triangles(tool, width, whole).tolist()]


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
