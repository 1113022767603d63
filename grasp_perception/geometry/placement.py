"""From a rectangle on the image to a place over the support."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ..arrays import Array
from ..grasp import Rejected
from ..rectangle import Rectangle
from .scene import Relief
from .support import Support

EDGE_MARGIN = 0.01  # metres inside the support's outline, which keeps grasps off walls
LOWEST = -0.02  # anything further below the support is not resting on it


@dataclass(frozen=True, eq=False)
class Placement:
    """A grasp from above, in the support's coordinates."""

    spot: Array  # (2,) in the plane
    height: float
    yaw: float  # of the closing line
    width: float
    unseen: float = 0.0  # the share of the rectangle that has no depth

    @property
    def closing(self) -> Array:
        return np.array([math.cos(self.yaw), math.sin(self.yaw)])

    def pose(self, support: Support) -> tuple[Array, Array]:
        """Position and quaternion in the camera's frame: +Z approaches and +Y closes."""
        approach, closing = -support.axes[2], self.closing @ support.axes[:2]
        if closing[1] < 0:  # of the hand's two equal turns, the one nearer the camera's own axes
            closing = -closing
        rotation = np.column_stack([np.cross(closing, approach), closing, approach])
        position = support.to_camera(np.append(self.spot, self.height))
        return position, Rotation.from_matrix(rotation).as_quat(canonical=True)


def place(rectangle: Rectangle, relief: Relief) -> Placement:
    """Put both jaws at the height of what lies between them.

    Under a tilted camera the rectangle's angle is not the hand's yaw, but the line between the
    two jaws in space is.
    """
    whole = rectangle.transformed(relief.to_grid)
    middle = replace(whole, opening=whole.opening / 2, jaw=whole.jaw / 2)
    heights = _heights_in(middle, relief.points[2])
    measured = np.sort(heights[~np.isnan(heights)])
    height = float(measured[measured.size * 3 // 4]) if measured.size else 0.0
    jaws = relief.support.meet(relief.camera.rays(rectangle.jaw_centres()), max(height, 0))
    if jaws is None or height < LOWEST or relief.support.margin(jaws.mean(axis=0)) < EDGE_MARGIN:
        raise Rejected("off_support")
    dx, dy = (jaws[1] - jaws[0]).tolist()
    holes = np.isnan(_heights_in(whole, relief.points[2]))
    unseen = float(holes.mean()) if holes.size else 1.0
    return Placement(jaws.mean(axis=0), height, math.atan2(dy, dx), math.hypot(dx, dy), unseen)


def _heights_in(rectangle: Rectangle, heights: Array) -> Array:
    corners = np.rint(rectangle.corners()).astype(np.int32)
    low = corners.min(axis=0).clip(0)
    high = (corners.max(axis=0) + 1).clip(0)
    window = heights[low[1] : high[1], low[0] : high[0]]
    if not window.size:
        return window.ravel()
    inside = cv2.fillConvexPoly(np.zeros(window.shape, np.uint8), corners - low, 1)
    return np.asarray(window[inside > 0])
