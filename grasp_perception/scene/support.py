"""The support plane: the table, shelf or bin floor that the objects rest on."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..camera import Camera
from ..geometry.clouds import back_project
from ..geometry.planes import Plane
from ..utils.arrays import Array, cross, quantile
from ..utils.kernels import as_float32, kernel

GRID_COLUMNS = 80  # planes are fitted on a grid about this wide
MAX_OBJECT_HEIGHT_M = 0.3  # what is higher above a plane does not rest on it
MIN_FLOOR_DROP_M = 0.2  # a plane this far below another is the floor, or a lower shelf
MAX_SINK_M = 0.03  # a point this far below a plane still counts as on it
MAX_GRASP_OVERHANG_M = 0.02  # how far outside a support's outline a grasp may lie

EDGE_MARGIN_M = 0.01  # grasps stay this far inside the outline, which keeps them off walls


@dataclass(frozen=True, eq=False)
class SupportPlane:
    """A plane with a convex outline, on which objects rest.

    It defines the support's frame: x and y lie in the plane, z is the height above it, and the
    origin is the point of the plane that is nearest to the camera. Lengths are in meters.
    """

    axes: Array  # (3, 3) rows: x, y and the upward normal, in the camera's frame
    camera_height: float
    outline: Array  # (N, 2) convex, in the plane
    distance: float  # the median depth of the surface, which sets the view's scale
    observed: bool = True  # False for a `fallback_plane`
    walls: tuple[Plane, ...] = ()  # large, tall planes that stand on it
    levels: tuple["SupportPlane", ...] = ()  # other level surfaces, such as shelves

    def from_camera(self, points: Array) -> Array:
        """Transform points (3, ...) from the camera's frame to the support's frame."""
        local = np.einsum("ij,j...->i...", self.axes.astype(points.dtype), points)
        local[2] += self.camera_height
        return np.asarray(local)

    def to_camera(self, point: Array) -> Array:
        """Transform points (..., 3) from the support's frame to the camera's frame."""
        return np.asarray((point - (0, 0, self.camera_height)) @ self.axes)

    def corners(self) -> Array:
        """Return the outline's corners (N, 3) in the camera's frame."""
        return np.asarray(self.outline @ self.axes[:2] - self.camera_height * self.axes[2])

    def intersect_rays(self, rays: Array, heights: Array) -> Array:
        """Return the points (..., 3), in the support's frame, at which rays reach given heights.

        `rays` are directions (..., 3) in the camera's frame. The point is NaN for a ray that never
        reaches its height.
        """
        directions = np.einsum("ij,...j->...i", self.axes, rays)
        drop = heights - self.camera_height
        steps = drop / np.where(directions[..., 2] * drop > 0, directions[..., 2], np.nan)
        return np.asarray(directions * steps[..., None] + (0, 0, self.camera_height))

    def distance_inside(self, points_xy: Array) -> Array:
        """Return how far points (..., 2) of the plane lie inside the outline; negative outside."""
        inward, offsets = self._edges
        distances = np.einsum("ei,in->en", inward, points_xy.reshape(-1, 2).T.copy()) - offsets
        return np.asarray(distances.min(axis=0).reshape(points_xy.shape[:-1]))

    def heights_above_levels(self, points: Array, margin: float) -> Array:
        """Return the heights (N,) of points (N, 3) above the nearest level under them, or NaN.

        The points are in the camera's frame. The levels are this plane and its `levels`, and one is
        under a point that lies more than `margin` meters inside its outline. The lowest level, if
        it is far below, counts only under this plane too, which leaves out the floor of the room.
        """
        if not self.observed:
            return np.full(len(points), np.nan)
        return _heights_above_levels(as_float32(points), *self._level_planes, margin)

    @cached_property
    def _level_planes(self) -> tuple[Array, Array]:
        """Each level's own plane and those of its edges (L, 1 + E, 4), and which is the floor."""
        levels = self, *self.levels
        planes = np.empty((len(levels), 1 + max(len(each.outline) for each in levels), 4), "f4")
        for level, rows in zip(levels, planes, strict=True):
            inward, offsets = level._edges
            rows[0] = *level.axes[2], level.camera_height
            rows[1:] = np.resize(np.hstack([inward @ level.axes[:2], -offsets]), rows[1:].shape)
        drops = planes[:, 0, 3] - self.camera_height
        return planes, drops > max(MIN_FLOOR_DROP_M, drops.max() - MIN_FLOOR_DROP_M)

    @cached_property
    def _edges(self) -> tuple[Array, Array]:
        """The inward unit normals (E, 2) of the outline's edges, and their offsets (E, 1)."""
        x, y = (np.concatenate([self.outline[1:], self.outline[:1]]) - self.outline).T
        inward = (np.array([-y, x]) / np.hypot(x, y)).T
        return inward, (inward * self.outline).sum(axis=1, keepdims=True)


@kernel
def _heights_above_levels(points: Array, planes: Array, floor: Array, margin: float) -> Array:
    xs, ys, zs = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    heights, inside = np.full(len(points), np.nan), np.empty(len(points), np.bool_)
    over_first, least = np.zeros_like(inside), np.float32(margin)
    for level, p in enumerate(planes):
        for n in range(len(xs)):
            inside[n] = over_first[n] or not floor[level]
        for e in range(1, len(p)):
            a, b, c, d = p[e, 0], p[e, 1], p[e, 2], p[e, 3]
            for n in range(len(xs)):  # the points come last, so that the compiler vectorizes
                inside[n] &= a * xs[n] + b * ys[n] + c * zs[n] + d > least
        for n in range(len(xs)):
            height = p[0, 0] * xs[n] + p[0, 1] * ys[n] + p[0, 2] * zs[n] + p[0, 3]
            over_first[n] |= inside[n] and not level
            if inside[n] and height > -MAX_SINK_M and not heights[n] < height:
                heights[n] = height
    return heights


def fallback_plane(depth: Array, camera: Camera, up: Array | None = None) -> SupportPlane | None:
    """Return a plane that faces the camera from behind the scene, for a frame with no support.

    It serves only to measure heights from. The result is None if there is almost no depth.
    """
    grid = back_project(depth, camera, max(1, camera.width // GRID_COLUMNS))
    points = grid[:, ~np.isnan(grid[2])]
    if points.shape[1] < 8:
        return None
    median_depth, far = np.percentile(points[2], [50, 95]).tolist()
    if up is not None:
        axes, lowest = plane_axes(up), float(np.percentile(up @ points, 5))
        return SupportPlane(axes, 0.03 - lowest, convex_hull(points, axes), median_depth, False)
    corners = camera.rays(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * depth.shape[::-1]) * far
    axes = plane_axes(np.array([0.0, 0, -1]))
    height, outline = min(far, median_depth + 0.1) + 0.03, convex_hull(corners.T, axes)
    return SupportPlane(axes, height, outline, median_depth, observed=False)


def plane_axes(up: Array) -> Array:
    """Return the axes of a right-handed frame as rows (3, 3), with the unit vector `up` last."""
    first = cross(up, np.eye(3)[np.abs(up).argmin()])
    first /= math.hypot(*first)
    return np.array([first, cross(up, first), up])


def with_outline(plane: Plane, grid: Array) -> SupportPlane:
    """Return the plane as a `SupportPlane`, bounded by the convex hull of its inliers."""
    axes = plane_axes(plane.normal)
    inner = cv2.erode(plane.inliers.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=(0,))
    rim = grid.reshape(3, -1).compress((plane.inliers > inner).ravel(), axis=1)
    return SupportPlane(
        axes, plane.offset, convex_hull(rim, axes), quantile(grid[2][plane.inliers], 0.5)
    )


def convex_hull(points: Array, axes: Array) -> Array:
    """Return the convex hull (M, 2) of points (3, N), projected onto the first two `axes`."""
    points_xy = np.einsum("ij,jn->ni", axes[:2], points).astype(np.float32, order="C")
    return cv2.convexHull(points_xy).reshape(-1, 2)
