"""The user's limits: the workspace, obstacles as solid boxes, and the robot's own pixels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..errors import GraspError
from ..frame import Frame, resize_to_color
from ..geometry.clouds import subsample
from ..geometry.transforms import OrientedBox, make_pose, transform_points
from ..settings import Obstacle
from ..utils.arrays import Array, cross

TOTE_WALL_M = 0.02  # the thickness of the walls, which covers a rim
TOTE_FLOOR_MARGIN_M = 0.005  # the floor is lowered, so that an error does not forbid flat objects

Size = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class WorkspaceLimits:
    """Where grasps are allowed: inside the user's workspace box, and not on the robot itself."""

    workspace: Array | None = None  # (2, 3): the box's minimum and maximum corner, in meters
    self_mask: Array | None = None  # (H, W): where the camera sees its own robot
    to_workspace: Array | None = None  # (4, 4): camera's frame to the box's, if they differ
    obstacles: tuple[Obstacle, ...] = ()  # in the box's frame
    support_height: float | None = None  # in that frame, or else in the world of a frame's pose

    def with_robot(self, mask: Array | None) -> "WorkspaceLimits":
        """Return the limits with one frame's (H, W) mask of the robot added to `self_mask`."""
        if mask is not None and self.self_mask is not None:
            own = resize_to_color("self_mask", self.self_mask.view(np.uint8), mask.shape[::-1])
            mask = mask | (own > 0)
        return self if mask is None else replace(self, self_mask=mask)

    def mask_robot(self, frame: Frame) -> tuple[Frame, Array | None]:
        """Return the frame with the robot's pixels blanked, and the (H, W) mask of those pixels.

        Without a self mask, the frame is unchanged and the mask is None.
        """
        if self.self_mask is None:
            return frame, None
        size = frame.color.shape[1], frame.color.shape[0]
        robot_mask = resize_to_color("self_mask", self.self_mask.view(np.uint8), size) > 0
        return blank_robot(frame, robot_mask), robot_mask

    def contains(self, points: Array) -> Array:
        """Return whether each point (..., 3) in the camera's frame lies in the workspace box.

        Without a box, every point is inside.
        """
        if self.workspace is None:
            return np.ones(points.shape[:-1], bool)
        if self.to_workspace is not None:
            points = points @ self.to_workspace[:3, :3].T + self.to_workspace[:3, 3]
        low, high = self.workspace
        return np.asarray(((low <= points) & (points <= high)).all(axis=-1))

    def direction_in_camera(self, vector: ArrayLike) -> Array:
        """Return a direction (3,) in the workspace's frame as a unit vector in the camera's."""
        direction = np.asarray(vector, float)
        if self.to_workspace is not None:
            direction = direction @ self.to_workspace[:3, :3]
        return direction / math.hypot(*direction)

    @property
    def totes(self) -> list[Obstacle]:
        """The obstacles that are totes."""
        return [each for each in self.obstacles if each.kind == "tote"]

    def known_floors(self, frame: Frame, up: Callable[[], Array]) -> list[OrientedBox]:
        """Return boxes in the optical frame, centered on the true support or the totes' floors.

        `up` gives the direction against gravity, if that is needed.
        """
        if self.support_height is None:
            poses = (obstacle_pose(tote, up(), self.to_workspace) for tote in self.totes)
            return list(map(OrientedBox, poses, (tote.size for tote in self.totes)))
        to_world = frame.pose if self.to_workspace is None else self.to_workspace
        if to_world is None:
            raise GraspError(
                "support_height needs the camera's pose. Give Frame(..., pose=...), "
                "or in the node a workspace_frame."
            )
        pose = np.linalg.inv(to_world) @ make_pose((0, 0, self.support_height))
        return [OrientedBox(pose, (math.inf, math.inf, TOTE_FLOOR_MARGIN_M))]

    def allowed_points(self, frame: Frame, grid: Array, stride: int) -> Array:
        """Return an (h, w) mask of the points that are in both the workspace and the frame's mask.

        `grid` is (3, h, w): the points of every `stride`-th pixel, in the camera's frame.
        """
        inside = self.contains(grid.transpose(1, 2, 0))
        return inside if frame.mask is None else inside & subsample(frame.mask, stride)


NO_LIMITS = WorkspaceLimits()


def blank_robot(frame: Frame, mask: Array | None) -> Frame:
    """Return the frame with no depth in an (H, W) mask, and there the median color of the rest."""
    if mask is None:
        return frame
    color, rest = frame.color.copy(), frame.color[::8, ::8][~mask[::8, ::8]]
    if rest.size:
        row = np.tile(np.median(rest, axis=0).astype(np.uint8), (1, mask.shape[1], 1))
        cv2.copyTo(row.repeat(len(mask), axis=0), mask.view(np.uint8), color)
    depth = None if frame.depth is None else np.where(mask, np.nan, frame.depth)
    return replace(frame, color=color, depth=depth)


def obstacle_boxes(obstacle: Obstacle, up: Array, to_workspace: Array | None) -> list[OrientedBox]:
    """Return the solid boxes that make up an obstacle, in the optical frame.

    Args:
        obstacle: a box or a tote, in the workspace's frame.
        up: the unit vector against gravity, in the optical frame.
        to_workspace: (4, 4) from the optical frame to the workspace's, along whose z axis the
            obstacle stands. With None the workspace's frame is the optical one, and the obstacle
            stands along `up`.
    """
    pose = obstacle_pose(obstacle, up, to_workspace)
    if obstacle.kind == "box":
        return [OrientedBox(pose, obstacle.size)]
    return tote_boxes(pose, obstacle.size, TOTE_WALL_M, TOTE_FLOOR_MARGIN_M)


def obstacle_pose(obstacle: Obstacle, up: Array, to_workspace: Array | None) -> Array:
    """Return an obstacle's pose (4, 4) in the optical frame, as for `obstacle_boxes`."""
    if to_workspace is None:
        return _upright_pose(obstacle, up)
    return np.asarray(np.linalg.inv(to_workspace) @ _upright_pose(obstacle, np.array([0.0, 0, 1])))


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
