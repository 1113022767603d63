"""The user's limits on where to grasp: the workspace, obstacles, and the robot's own pixels."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..frame import Frame, resize_to_color
from ..geometry.clouds import subsample
from ..settings import Obstacle
from ..utils.arrays import Array


@dataclass(frozen=True, eq=False)
class WorkspaceLimits:
    """Where grasps are allowed: inside the user's workspace box, and not on the robot itself."""

    workspace: Array | None = None  # (2, 3): the box's minimum and maximum corner, in meters
    self_mask: Array | None = None  # (H, W): where the camera sees its own robot
    to_workspace: Array | None = None  # (4, 4): camera's frame to the box's, if they differ
    obstacles: tuple[Obstacle, ...] = ()  # in the box's frame

    def mask_robot(self, frame: Frame) -> tuple[Frame, Array | None]:
        """Return the frame with the robot's pixels blanked, and the (H, W) mask of those pixels.

        They get the median color of the rest of the image, and no depth. Without a self mask, the
        frame is unchanged and the mask is None.
        """
        if self.self_mask is None:
            return frame, None
        size = frame.color.shape[1], frame.color.shape[0]
        robot_mask = resize_to_color("self_mask", self.self_mask.view(np.uint8), size) > 0
        color = frame.color.copy()
        if (rest := color[::8, ::8][~robot_mask[::8, ::8]]).size:
            color[robot_mask] = np.median(rest, axis=0)
        depth = None if frame.depth is None else np.where(robot_mask, np.nan, frame.depth)
        return replace(frame, color=color, depth=depth), robot_mask

    def contains(self, points: Array, slack: float = 0.0) -> Array:
        """Return whether each point (..., 3) in the camera's frame lies in the workspace box.

        The box is first grown by `slack` meters on every side. Without a box, every point is
        inside.
        """
        if self.workspace is None:
            return np.ones(points.shape[:-1], bool)
        if self.to_workspace is not None:
            points = points @ self.to_workspace[:3, :3].T + self.to_workspace[:3, 3]
        low, high = self.workspace
        return np.asarray(((low - slack <= points) & (points <= high + slack)).all(axis=-1))

    def direction_in_camera(self, vector: ArrayLike) -> Array:
        """Return a direction (3,) in the workspace's frame as a unit vector in the camera's."""
        direction = np.asarray(vector, float)
        if self.to_workspace is not None:
            direction = direction @ self.to_workspace[:3, :3]
        return direction / math.hypot(*direction)

    def allowed_points(self, frame: Frame, grid: Array, stride: int) -> Array:
        """Return an (h, w) mask of the points that are in both the workspace and the frame's mask.

        `grid` is (3, h, w): the points of every `stride`-th pixel, in the camera's frame.
        """
        inside = self.contains(grid.transpose(1, 2, 0))
        return inside if frame.mask is None else inside & subsample(frame.mask, stride)


NO_LIMITS = WorkspaceLimits()
