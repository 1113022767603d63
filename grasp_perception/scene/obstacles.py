"""The user's obstacles as solid boxes."""

import math

import numpy as np

from ..geometry.transforms import OrientedBox, transform_points
from ..settings import Obstacle
from ..utils.arrays import Array, cross

TOTE_WALL_M = 0.02  # the thickness of the walls, which covers a rim
TOTE_FLOOR_MARGIN_M = 0.005  # the floor is lowered, so that an error does not forbid flat objects

Size = tuple[float, float, float]


def obstacle_boxes(obstacle: Obstacle, up: Array, to_workspace: Array | None) -> list[OrientedBox]:
    """Return the solid boxes that make up an obstacle, in the optical frame.

    Args:
        obstacle: a box or a tote, in the workspace's frame.
        up: the unit vector against gravity, in the optical frame.
        to_workspace: (4, 4) from the optical frame to the workspace's, along whose z axis the
            obstacle stands. With None the workspace's frame is the optical one, and the obstacle
            stands along `up`.
    """
    if to_workspace is None:
        pose = _upright_pose(obstacle, up)
    else:
        pose = np.linalg.inv(to_workspace) @ _upright_pose(obstacle, np.array([0.0, 0, 1]))
    if obstacle.kind == "box":
        return [OrientedBox(pose, obstacle.size)]
    return tote_boxes(pose, obstacle.size, TOTE_WALL_M, TOTE_FLOOR_MARGIN_M)


def tote_boxes(floor: Array, size: Size, wall: float, floor_margin: float) -> list[OrientedBox]:
    """Return a tote's four walls and its floor, in the frame that `floor` is given in.

    Args:
        floor: (4, 4) the pose of the middle of the floor, with z toward the opening.
        size: the inner length, width and height, in meters.
        wall: the thickness of the walls and of the floor.
        floor_margin: how far the floor's box lies below the real floor.
    """
    length, width, height = size
    x, y, outer_length = (length + wall) / 2, (width + wall) / 2, length + 2 * wall
    parts = [((side * x, 0.0, height / 2), (wall, width, height)) for side in (-1, 1)]
    parts += [((0.0, side * y, height / 2), (outer_length, wall, height)) for side in (-1, 1)]
    parts.append(((0.0, 0.0, -floor_margin - wall / 2), (length, width, wall)))
    boxes = [OrientedBox(floor.copy(), part_size) for _, part_size in parts]
    for box, (center, _) in zip(boxes, parts, strict=True):
        box.pose[:3, 3] = transform_points(floor, np.array(center))
    return boxes


def _upright_pose(obstacle: Obstacle, up: Array) -> Array:
    """Return the pose (4, 4) at an obstacle's position, with z along `up` and x along its length.

    Yaw is measured from the frame's x axis, made level. A camera that lies on its side has a
    nearly vertical x axis, so there it is measured from the y axis.
    """
    reference = np.eye(3)[0 if abs(up[0]) < 0.9 else 1]
    x = reference - (reference @ up) * up
    x /= math.hypot(*x)
    x = math.cos(obstacle.yaw) * x + math.sin(obstacle.yaw) * cross(up, x)
    pose = np.eye(4)
    pose[:3] = np.column_stack([x, cross(up, x), up, obstacle.position])
    return pose
